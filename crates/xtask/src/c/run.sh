#!/bin/sh
# Builds the C and C++ examples with CMake and nvcc, and runs them on this machine's GPU.
#   run [FOLDER]    the benchmark's JSON goes to FOLDER (default: here)
set -eu
here=$(dirname "$(readlink -f "$0")")
out=${1:-.}
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
PATH=$PATH:/usr/local/cuda/bin
command -v "${CUDACXX:-nvcc}" >/dev/null || { echo "The C++ example needs nvcc." >&2; exit 1; }

# The kernel is built for this GPU. A driver that is older than nvcc could not load its PTX.
architecture=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | sort -u | tr -d . | paste -sd';')
cmake -S "$here/examples" -B "$build" --log-level=WARNING -DCMAKE_PREFIX_PATH="$here" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CUDA_ARCHITECTURES="$architecture"
cmake --build "$build" --parallel
"$build/planes"
"$build/pingpong" --check --json "$out/benchmark-c.json"
