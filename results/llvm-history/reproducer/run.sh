#!/bin/sh
# Usage: run.sh CLANG...    (17 or later, with ptxas and nvdisasm on PATH). Prints CSV.
set -eu
kernel=$(dirname "$0")/kernel.c
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ptxas=$(ptxas --version | sed -n 's/.*, V//p')

echo "clang,ptxas,arch,struct_bytes,byte_loads_in_ptx,sass_instructions"
for clang; do
  for n in 31 32 64; do
    "$clang" --target=nvptx64-nvidia-cuda -march=sm_80 --cuda-path=/nonexistent \
      -Xclang -target-feature -Xclang +ptx78 -O2 -DN=$n -S "$kernel" -o "$work/kernel.ptx"
    loads=$(grep -c 'ld\.param\.[bu]8' "$work/kernel.ptx" || true)
    for arch in sm_80 sm_90; do
      ptxas -arch=$arch "$work/kernel.ptx" -o "$work/kernel.cubin"
      size=$(nvdisasm -c "$work/kernel.cubin" | grep -E '^ +/\*[0-9a-f]{4}\*/' | grep -vc NOP)
      echo "$("$clang" -dumpversion),$ptxas,$arch,$((4 * n)),$loads,$size"
    done
  done
done
