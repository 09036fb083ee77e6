#!/bin/sh
# Builds each kernel into build/lib<name>.so, with the options that TileLang gives bisheng.
set -eu
cd "$(dirname "$0")"
compiler="${BISHENG_HOME:+$BISHENG_HOME/bin/}bisheng"
mkdir -p build
for source in op_kernel/*.asc; do
    "$compiler" -O2 -fPIC -std=c++20 -mllvm -cce-aicore-dcpreload-args=false \
        --npu-arch="${ASCEND_NPU_ARCH:-dav-3510}" -Iinclude -Wl,--no-mmap-output-file --shared \
        "$source" -o "build/lib$(basename "$source" .asc).so"
done
