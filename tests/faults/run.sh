#!/usr/bin/env bash
# The fault tests in full; tests/run.sh takes a small part. docs/failures.md describes them.
#   matrix [TEXT]  every cell of the fault matrix, or those whose name holds TEXT
#   kills [N]      N kills at random moments, 500 by default
# Run tests/run.sh or cmake/build.sh once before it.
set -euo pipefail
cd "$(dirname "$0")/../.."

case ${1:-} in
  matrix)
    export LOCKSTEP_FAULT_CELLS=1000 LOCKSTEP_FAULT_ONLY=${2:-}
    tests='FaultMatrix.*'
    ;;
  kills)
    export LOCKSTEP_KILLS=${2:-500}
    tests='RandomKills.*'
    ;;
  *)
    echo "usage: $0 matrix [TEXT] | kills [N]" >&2
    exit 2
    ;;
esac
cmake --build build --target faults_tests
OMP_WAIT_POLICY=passive exec build/bin/faults_tests --gtest_filter="$tests"
