#!/usr/bin/env bash
# from_clone.sh FOLDER [CMAKE FLAGS]   Clones this checkout's last commit by its URL into the empty
# FOLDER, builds it, installs it and packs it. It then empties FOLDER, and uses both results.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
clone=$(realpath -m "${1:?give an empty folder to build in}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git clone --quiet "file://$(realpath "$here/../..")" "$clone" # It refuses a folder that is not empty.
cd "$clone"
cmake --preset release -B build --log-level=WARNING "${@:2}"
cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
cmake --install build --prefix "$scratch/installed" >/dev/null
cpack --config build/CPackConfig.cmake -B "$scratch"
cd "$scratch"
find "$clone" -mindepth 1 -delete

mkdir unpacked
tar --extract --file lockstep-*.tar.gz --strip-components 1 --directory unpacked
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
for prefix in installed unpacked; do "$here/package_test.sh" "$prefix"; done
echo "Both work without the clone and its build."
