#!/bin/sh
# Runs the doctor, the tests, the viewer, the benchmark and the C++ example on this machine's GPU.
#   run [FOLDER]    the benchmark's JSON and the viewer's picture go to FOLDER (default: here)
here=$(dirname "$(readlink -f "$0")")
out=${1:-.}
export GL_CUDA_REQUIRE_GPU=1 GL_CUDA_PROGRAMS="$here"
status=0
"$here/doctor" || exit
"$here/suite" || status=1
"$here/viewer" --headless --verify --frames 100 --out "$out/viewer.png" || status=1
"$here/hand_over" --check --json "$out/benchmark.json" || status=1
"$here/c/run" "$out" || status=1
exit $status
