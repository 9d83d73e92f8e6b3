#!/usr/bin/env bash
# two_hosts.sh BIN_FOLDER OUTPUT_FOLDER FLAGS...: weak and strong scaling from 1 rank to 2, on one host
# and over two hosts made from network namespaces. It needs root, and absolute paths.
# shellcheck source-path=SCRIPTDIR/..
# shellcheck source=tests/cluster/lab.sh
source "$(dirname "$0")/../tests/cluster/lab.sh"

output=${1:?give a folder for the tables}
printf '%s slots=1\n' node-a node-b >/run/hostfile
for place in one-host two-hosts; do
  hosts=(--ranks 2)
  [[ $place == one-host ]] || hosts=(--hostfile /run/hostfile)
  for kind in weak strong; do
    study=(--scaling "$output/$place-$kind")
    [[ $kind == weak ]] || study+=(--strong)
    echo "$place, $kind"
    lockstep-launch "${hosts[@]}" "${study[@]}" train "${@:2}" --threads 1 | tail -n 3
  done
done
