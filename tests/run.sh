#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to ctest: -R checkpoint.
set -euo pipefail
cd "$(dirname "$0")/.."

cmake/build.sh
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
