#!/usr/bin/env bash
# Builds Lockstep and fine-tunes roberta-base on 2 ranks, on the small set in inputs/qa.
# Arguments are passed on to `lockstep train`.
set -euo pipefail
cd "$(dirname "$0")/.."

cmake/build.sh lockstep
lockstep=build/bin/lockstep
output=out/quickstart
pretrained=FacebookAI/roberta-base

if failure=$("$lockstep" tokenize --tokenizer_name "$pretrained" --text probe 2>&1); then
  model=(--model_name_or_path "$pretrained" --learning_rate 5e-5 --max_steps 60 --eval_steps 20)
else
  echo "$failure"
  echo "$pretrained cannot be fetched, so this trains a small model from inputs/tiny-roberta instead."
  echo "It starts from random weights: expect a low score."
  model=(--config_name inputs/tiny-roberta --learning_rate 1e-3 --max_steps 600 --eval_steps 100)
fi

# Open MPI refuses to start as root, which is who runs this in a container, or on a single core.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
rm -rf "$output"
mpirun -np 2 --oversubscribe "$lockstep" train "${model[@]}" \
  --train_file inputs/qa/train.json --validation_file inputs/qa/validation.json \
  --do_train --do_eval --use_cpu --deepspeed inputs/ds_config_zero1.json \
  --per_device_train_batch_size 6 --warmup_ratio 0.1 --logging_steps 0.1 \
  --eval_strategy steps --eval_on_start --save_strategy best --save_only_model --save_total_limit 1 \
  --load_best_model_at_end --metric_for_best_model f1 --output_dir "$output" "$@"

echo
"$lockstep" inspect "$output"
