#!/bin/sh
set -e
cd "$(dirname "$0")"
# GCC 12.2.0 offload -O2
printf '%s\n' '#pragma omp declare target' '#include "kernel.c"' '#pragma omp end declare target' | gcc-12 \
  -std=gnu17 -ffreestanding -fbuiltin -fsigned-char -ffp-contract=fast -fno-math-errno -Wno-psabi -nostdinc \
  -isystem support/include -isystem /usr/lib/gcc/x86_64-linux-gnu/12/include -D_LIBC_LIMITS_H_ -x c - \
  -fpcc-struct-return -fno-pic -fno-pie -fno-stack-protector -fno-stack-clash-protection \
  -fcf-protection=none -fno-asynchronous-unwind-tables -fno-ree -U_FORTIFY_SOURCE \
  -fno-reorder-blocks-and-partition --param=logical-op-non-short-circuit=0 -flto -fopenmp \
  -foffload=nvptx-none '-DPTXLAB_KERNEL=__attribute__((noipa))' -O2 -c -o kernel.O2.o
env GCC_OFFLOAD_OMP_REQUIRES_FILE=/dev/null /usr/lib/gcc/x86_64-linux-gnu/12/accel/nvptx-none/lto1 -quiet \
  -m64 -misa=sm_80 -fopenmp -O2 kernel.O2.o -o kernel.O2.ptx
# clang 22.1.0 -O2
clang --target=nvptx64-nvidia-cuda --cuda-path=/nonexistent -ffp-contract=fast -fno-math-errno -march=sm_80 \
  -Xclang -target-feature -Xclang +ptx78 -std=gnu17 -nostdlibinc -fno-discard-value-names -Xclang \
  -fconvergent-functions '-DPTXLAB_KERNEL=__attribute__((nvptx_kernel))' -isystem support/include -O2 -S \
  -emit-llvm -o - kernel.c > clang.ll
clang --target=nvptx64-nvidia-cuda --cuda-path=/nonexistent -ffp-contract=fast -fno-math-errno -march=sm_80 \
  -Xclang -target-feature -Xclang +ptx78 -O2 -Qunused-arguments -Xclang -disable-llvm-passes -S -x ir - -o - \
  < clang.ll > clang.ptx
