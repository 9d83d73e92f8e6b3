#!/usr/bin/env bash
# Installs the Debian 12 packages that are missing. With --lint or --fuzz, those tools' too.
set -euo pipefail

packages=(
  g++ cmake ninja-build ccache pkg-config ca-certificates procps
  openmpi-bin libopenmpi-dev libhdf5-openmpi-dev libtrilinos-kokkos-dev libdnnl-dev
  libpcre2-dev libutf8proc-dev nlohmann-json3-dev libyaml-cpp-dev libxxhash-dev zlib1g-dev
  libfmt-dev libcli11-dev libcurl4-openssl-dev libssl-dev libsentencepiece-dev
  libjpeg-dev libpng-dev libwebp-dev libtiff-dev
  libgtest-dev libgmock-dev librapidcheck-dev libcpp-httplib-dev libbenchmark-dev
  libboost-context-dev libprotozero-dev python3-venv
)
if [[ ${1:-} == --lint ]]; then
  packages+=(clang-format-22 clang-tidy-22 libomp-22-dev shellcheck git)
elif [[ ${1:-} == --fuzz ]]; then
  packages+=(clang-22 libclang-rt-22-dev)
fi

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian, so nothing is installed. docs/building.md lists the libraries."
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
  [[ $status == installed ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "These packages are missing, and installing them needs root: ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo)
fi
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
