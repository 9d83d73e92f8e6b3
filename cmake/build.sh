#!/usr/bin/env bash
# Installs what is missing and builds in build/: the given targets, or everything.
# CMAKE_FLAGS holds further flags for CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

cmake/install_packages.sh
if ! pkg-config --atleast-version=19 parquet && [[ ${CMAKE_FLAGS:-} != *LOCKSTEP_ARROW=OFF* ]]; then
  cmake/get_arrow.sh || echo "Arrow could not be fetched, so this build will not read Parquet." >&2
fi
generator=()
[[ -f build/CMakeCache.txt ]] || ! command -v ninja >/dev/null || generator=(-G Ninja)
read -ra flags <<<"${CMAKE_FLAGS:-}"
cmake -S . -B build "${generator[@]}" --log-level=WARNING "${flags[@]}"
cmake --build build --parallel "$(nproc)" --target "${@:-all}"
