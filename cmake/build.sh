#!/usr/bin/env bash
# Installs what is missing and builds in build/: the given targets, or everything.
# CMAKE_FLAGS holds further flags for CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

cmake/install_packages.sh
generator=()
[[ -f build/CMakeCache.txt ]] || ! command -v ninja >/dev/null || generator=(-G Ninja)
read -ra flags <<<"${CMAKE_FLAGS:-}"
cmake -S . -B build "${generator[@]}" --log-level=WARNING "${flags[@]}"
cmake --build build --parallel "$(nproc)" --target "${@:-all}"
