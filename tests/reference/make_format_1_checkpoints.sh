#!/usr/bin/env bash
# Writes a model-only, a LoRA and a translator's checkpoint into tests/jobs/fixtures/format-1, each
# with its run's final weights and log. Every later Lockstep must take them, so they are not made
# again. The argument is the absolute path of the binary.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
fixtures=$root/tests/jobs/fixtures/format-1
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

cd "$scratch"
ln -s "$root/tests" "$root/inputs" .
base=hub/models--fixtures--llama commit=$(printf '%040d' 0)
mkdir -p $base/{refs,snapshots}
echo "$commit" >$base/refs/main
cp -r tests/models/fixtures/llama-tied "$base/snapshots/$commit"

for name in model-only lora translator; do
  flags=("tests/jobs/fixtures/format-1/$name.yaml")
  [[ $name != translator ]] || flags=(-config "${flags[0]}")
  HF_HUB_OFFLINE=1 "$1" train "${flags[@]}"
  mkdir "$fixtures/$name"
  cp -r out/{checkpoint-2,*.safetensors,trainer_state.json} "$fixtures/$name"
  rm -r out
done
