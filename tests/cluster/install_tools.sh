#!/usr/bin/env bash
# Installs Slurm and the other tools of the cluster tests, and leaves none of their services on.
# A machine that has a Slurm or a module system of its own keeps it. It needs root, as the tests do.
set -euo pipefail

packages=() services=() new_key=''
command -v ip >/dev/null || packages+=(iproute2)
command -v modulecmd >/dev/null || [[ -d /usr/share/lmod || -n ${MODULESHOME:-} ]] ||
  packages+=(environment-modules)
command -v sbatch >/dev/null || packages+=(slurm-wlm) services+=(slurmctld slurmd)
command -v munged >/dev/null || packages+=(munge) services+=(munge)
[[ -e /etc/munge/munge.key ]] || new_key=/etc/munge/munge.key
((${#packages[@]} > 0)) || exit 0
if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
  echo "The cluster tests need root and Debian's ${packages[*]}." >&2
  exit 1
fi

# Debian's packages ask this program before they start a service.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap 'rm -f "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
fi

echo "Installing ${packages[*]}"
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq \
  --no-install-recommends "${packages[@]}" >/dev/null
for service in "${services[@]}"; do
  rm -f /etc/systemd/system/*.wants/"$service.service"
  [[ ! -e /etc/init.d/$service ]] || update-rc.d "$service" disable
done
rm -f "$new_key"
