#!/usr/bin/env bash
# Puts Apache Arrow's libraries and headers in build/arrow, where CMake looks for them if the system
# has none. They come from Apache's own pyarrow wheel. This needs pip, and no root.
set -euo pipefail
cd "$(dirname "$0")/.."

version=24.0.0
folder=build/arrow
[[ -d $folder/pyarrow-$version.dist-info ]] && exit 0

echo "Getting Apache Arrow $version for $folder"
mkdir -p build
scratch=$(mktemp -d build/arrow.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
python=python3
if ! "$python" -m pip --version >/dev/null 2>&1; then
  "$python" -m venv "$scratch/venv"
  python=$scratch/venv/bin/python
fi
# The libraries do not depend on Python, so the same wheel serves whichever version is here.
"$python" -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
  --python-version 3.12 --platform "manylinux_2_28_$(uname -m)" --dest "$scratch" "pyarrow==$version"
"$python" -m zipfile --extract "$scratch"/pyarrow-*.whl "$scratch/wheel"
mkdir -p "$scratch/kept/lib"
mv "$scratch"/wheel/pyarrow/lib{arrow,parquet}.so.* "$scratch/kept/lib"
mv "$scratch/wheel/pyarrow/include" "$scratch"/wheel/pyarrow-*.dist-info "$scratch/kept"
rm -rf "$folder"
mv "$scratch/kept" "$folder"
