#!/bin/sh
# Runs the doctor, and the tests and benchmarks of Rust, C++ and Python, on this machine's GPU.
#   run [FOLDER]    each benchmark's JSON, and the pictures, go to FOLDER (default: here)
here=$(dirname "$(readlink -f "$0")")
out=${1:-.}
export GL_CUDA_REQUIRE_GPU=1
tar -xzf "$here/more.tar.gz" -C "$here" || exit
status=0
"$here/doctor" || exit
"$here/suite" || status=1
"$here/viewer" --headless --verify --frames 100 --out "$out/viewer.png" || status=1
"$here/hand_over" --check --json "$out/benchmark.json" || status=1
for cases in call sweep; do
    "$here/hand_over" "$cases" --json "$out/benchmark-$cases.json" || status=1
done
for tests in c_tests cpp_tests; do
    LD_LIBRARY_PATH="$here/c/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$here/$tests" "$here/kernels.ptx" || status=1
done
"$here/c/run" "$out" || status=1
"$here/python/run" "$out" || status=1
exit $status
