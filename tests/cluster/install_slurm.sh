#!/usr/bin/env bash
# Installs Slurm's programs for the cluster tests, and leaves none of its services on. Those tests
# need root, and a machine that has a Slurm of its own must keep it, so otherwise this does nothing.
set -euo pipefail
if ((EUID != 0)) || ! command -v apt-get >/dev/null || command -v sbatch >/dev/null; then
  exit 0
fi

services=(slurmctld slurmd)
command -v munged >/dev/null || services+=(munge)
[[ -e /etc/munge/munge.key ]] || new_key=/etc/munge/munge.key

# Debian's packages ask this program before they start a service.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap 'rm -f "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
fi

echo "Installing slurm-wlm munge"
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq \
  --no-install-recommends slurm-wlm munge >/dev/null
for service in "${services[@]}"; do
  rm -f /etc/systemd/system/*.wants/"$service.service"
  [[ ! -e /etc/init.d/$service ]] || update-rc.d "$service" disable
done
rm -f "${new_key:-}"
