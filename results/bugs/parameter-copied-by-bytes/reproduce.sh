#!/bin/sh
set -e
cd "$(dirname "$0")"
# clang 19.1.7 -O2
~/.cache/ptxlab/compilers/clang-19/bin/clang --target=nvptx64-nvidia-cuda --cuda-path=/nonexistent \
  -ffp-contract=fast -fno-math-errno -march=sm_80 -Xclang -target-feature -Xclang +ptx78 -std=gnu17 \
  -nostdlibinc -fno-discard-value-names -Xclang -fconvergent-functions \
  '-DPTXLAB_KERNEL=__attribute__((nvptx_kernel))' -isystem support/include -O2 -S -emit-llvm -o - kernel.c > \
  clang@19.ll
~/.cache/ptxlab/compilers/clang-19/bin/clang --target=nvptx64-nvidia-cuda --cuda-path=/nonexistent \
  -ffp-contract=fast -fno-math-errno -march=sm_80 -Xclang -target-feature -Xclang +ptx78 -O2 \
  -Qunused-arguments -Xclang -disable-llvm-passes -S -x ir - -o - < clang@19.ll > clang@19.ptx
# clang 22.1.0 -O2
clang --target=nvptx64-nvidia-cuda --cuda-path=/nonexistent -ffp-contract=fast -fno-math-errno -march=sm_80 \
  -Xclang -target-feature -Xclang +ptx78 -std=gnu17 -nostdlibinc -fno-discard-value-names -Xclang \
  -fconvergent-functions '-DPTXLAB_KERNEL=__attribute__((nvptx_kernel))' -isystem support/include -O2 -S \
  -emit-llvm -o - kernel.c > clang.ll
clang --target=nvptx64-nvidia-cuda --cuda-path=/nonexistent -ffp-contract=fast -fno-math-errno -march=sm_80 \
  -Xclang -target-feature -Xclang +ptx78 -O2 -Qunused-arguments -Xclang -disable-llvm-passes -S -x ir - -o - \
  < clang.ll > clang.ptx
