#!/usr/bin/env bash
# The Slurm scripts in inputs/jobs, with small models and data. pbs_test.sh runs the one for PBS.
# shellcheck source-path=SCRIPTDIR
needs=(sbatch slurmctld slurmd munged)
source "$(dirname "$0")/lab.sh"
source "$here/slurm_site.sh"
start_slurm

tests=$source_folder/tests

# run_job NAME RANKS FLAGS...
run_job() {
  submit "inputs/jobs/$1.slurm.sh" "${@:3}" --threads 1
  expect_end COMPLETED 0
  expect_in "$log" "$2 ranks, 1 thread each"
}

t5_ends_with_its_best_model() {
  mkdir -p data/formulas
  local part
  for part in train validation; do
    sed '1s/.*/utterance,ltl_formula/; 5q' "inputs/seq2seq/$part.csv" >"data/formulas/$part.csv"
  done
  run_job t5_formulas 2 --model_name_or_path None --config_name inputs/seq2seq/tiny-t5 \
    --num_train_epochs 2 --generation_max_length 4
  expect_in out/t5-formulas/trainer_state.json '"best_model_checkpoint": ".*checkpoint-[12]"'
}

each_vit_trial_has_its_own_folder() {
  mkdir data
  cp -r "$tests/image_jobs/fixtures/images" data
  run_job vit_sweep 2 --model_name_or_path "$tests/image_jobs/fixtures/start" --count 2 \
    --train_val_split 0.34
  expect_two_trials out/vit-sweep
}

llama_keeps_each_epochs_model_and_one_optimizer() {
  mkdir -p data/instructions
  echo '{"prompt": "When is the ferry? ", "completion": "At six."}' |
    tee data/instructions/{train,validation}.jsonl >/dev/null
  cp -r "$tests/text/fixtures/llama" tokenizer
  echo '{"eos_token": "</s>"}' >tokenizer/tokenizer_config.json
  run_job llama_zero3 4 --model_name_or_path None --config_name "$tests/models/fixtures/llama-tied" \
    --config_overrides vocab_size=512 --tokenizer_name tokenizer --block_size 64
  expect_equal "the checkpoints' files" "$(cd out/llama-zero3 && echo checkpoint-*/*.h5)" \
    "$(echo checkpoint-{1,2,3}/model.h5 checkpoint-3/optimizer.h5)"
}

the_translator_runs_from_opennmts_files() {
  cp -r "$tests/tasks/fixtures/opennmt" data
  run_job opennmt_lstm 2 -src_word_vec_size 3 -pre_word_vecs_dec None -tgt_word_vec_size 4 \
    -rnn_size 8 -train_steps 4 -valid_steps 2
  expect_in data/model/trainer_state.json '"global_step": 4'
}

run_cases t5_ends_with_its_best_model each_vit_trial_has_its_own_folder \
  llama_keeps_each_epochs_model_and_one_optimizer the_translator_runs_from_opennmts_files
