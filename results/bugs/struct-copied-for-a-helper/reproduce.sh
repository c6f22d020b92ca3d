#!/bin/sh
set -e
cd "$(dirname "$0")"
# NVRTC 13.0.88 -O2
python -P support/nvrtc_main.py "$CONDA_PREFIX"/lib/libnvrtc.so.13 -arch=compute_80 -I support/include -I \
  support/include/nvrtc -std=c++20 -default-device --device-int128 --minimal --diag-error=1866 \
  -DPTXLAB_KERNEL=__global__ -include prelude.h -I . < support/nvrtc.input > nvrtc.ptx
# clang 22.1.0 -O2
clang --target=nvptx64-nvidia-cuda --cuda-path=/nonexistent -ffp-contract=fast -fno-math-errno -march=sm_80 \
  -Xclang -target-feature -Xclang +ptx78 -std=gnu17 -nostdlibinc -fno-discard-value-names -Xclang \
  -fconvergent-functions '-DPTXLAB_KERNEL=__attribute__((nvptx_kernel))' -isystem support/include -O2 -S \
  -emit-llvm -o - kernel.c > clang.ll
clang --target=nvptx64-nvidia-cuda --cuda-path=/nonexistent -ffp-contract=fast -fno-math-errno -march=sm_80 \
  -Xclang -target-feature -Xclang +ptx78 -O2 -Qunused-arguments -Xclang -disable-llvm-passes -S -x ir - -o - \
  < clang.ll > clang.ptx
