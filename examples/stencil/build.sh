#!/bin/sh
# Compiles each file alone, into the objects that are checked in beside it. Needs clang 23.
set -eu
cd "$(dirname "$0")"
for source in *.hip; do
    "${CLANG:-clang-23}" --no-default-config -x hip --offload-arch=gfx90a --offload-device-only \
        --no-gpu-bundle-output -nogpuinc -nogpulib -fgpu-rdc -O2 -g -fdebug-compilation-dir=. \
        -fno-ident -cuid="$source" -emit-llvm -c "$source" -o - |
        "${CLANG:-clang-23}" --no-default-config --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib \
            -O2 -mllvm -amdgpu-enable-object-linking -x ir -c - -o "${source%.hip}.o"
done
