#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to ctest: -R checkpoint.
#   --gpu          instead checks and benchmarks this node's GPU
#   --gpu-minimal  checks its kernels alone, with only nvcc and CMake
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
  --gpu) exec tests/gpu/full.sh "${@:2}" ;;
  --gpu-minimal) exec tests/gpu/minimal.sh "${@:2}" ;;
esac

cmake/build.sh
tests/trackers/install.sh || echo "The tests that need TensorBoard and wandb will be skipped." >&2
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
