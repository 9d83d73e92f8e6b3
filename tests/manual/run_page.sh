#!/usr/bin/env bash
# run_page.sh BIN_FOLDER PAGE [INPUTS]   Runs the ```sh blocks of a page of the manual as they stand.
# The names of the Hub lead to tiny models, and the paths to small data. Each `shorten` below is the
# only other change.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
tests=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=../cluster/checks.sh
source "$tests/cluster/checks.sh"
bin=$(realpath "$1")
page=$(realpath "$2")
inputs=$(realpath "${3:-$tests/../inputs}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
ln -s "$inputs" inputs
unset SLURM_JOB_ID PBS_JOBID HF_HUB_CACHE WANDB_MODE WANDB_DIR
export PATH=$bin:$PATH HF_HOME=$scratch/cache HF_HUB_OFFLINE=1 HF_TOKEN=hf_SECRET
export CUDA_VISIBLE_DEVICES='' OMP_NUM_THREADS=1

# shellcheck disable=SC2016 # The backquotes are Markdown's.
commands=$(sed -n '/^```sh$/,/^```$/{/^```/!p}' "$page")
# shellcheck disable=SC2016
expect_equal "the commands outside sh blocks" \
  "$(sed '/^```sh$/,/^```$/d' "$page" | grep -E '^(mpirun|(build/bin/)?lockstep) ')" ""

# shorten OLD NEW
shorten() {
  [[ $commands == *"$1"* ]] || fail "$page no longer has '$1'"
  commands=${commands//"$1"/"$2"}
}

# publish NAME FLAGS...   Puts into the cache the model that one step with these flags gives.
publish() {
  local repository=$HF_HOME/hub/models--${1/\//--} commit
  commit=$(printf '%040d' 1)
  mkdir -p "$repository/refs"
  echo -n "$commit" >"$repository/refs/main"
  published=$repository/snapshots/$commit
  expect_exit 0 lockstep train --do_train --max_steps 1 --max_train_samples 1 --save_strategy no \
    --output_dir "$published" "${@:2}"
}

publish_roberta() {
  publish FacebookAI/roberta-base --config_name inputs/tiny-roberta --train_file inputs/qa/train.json \
    --config_overrides hidden_size=8,num_attention_heads=1,intermediate_size=8,num_hidden_layers=1
}

publish_llama() {
  echo '{% for m in messages %}{{ m.role }}: {{ m.content }}</s>{% endfor %}'\
'{% if add_generation_prompt %}assistant:{% endif %}' >chat.jinja
  publish "$1" --config_name "$tests/models/fixtures/llama-tied" --tokenizer_name inputs/tiny-roberta \
    --config_overrides vocab_size=1000,max_position_embeddings=2048 --chat_template chat.jinja \
    --train_file inputs/chat/train.jsonl
}

run_commands() {
  echo "$commands"
  expect_exit 0 bash -euo pipefail -c "$commands"
}

page_README() {
  publish_roberta
  publish_llama HuggingFaceTB/SmolLM2-135M-Instruct
  # The binary is built already, and this is one of the tests.
  mkdir build cmake jobs tests
  ln -s "$bin" build/bin
  ln -s "$(type -P true)" cmake/build.sh
  ln -s "$(type -P true)" tests/run.sh
  cp "$tests/../jobs/quickstart.sh" jobs
  run_commands
  expect_not_in run.log 'cannot be fetched'
  expect_in out/quickstart/eval_results.json eval_f1
  expect_equal "what is kept" "$(cd out && echo chat/*/optimizer.h5 epoch-1/*.safetensors)" \
    "chat/checkpoint-8/optimizer.h5 epoch-1/model.safetensors"
}

page_roberta-squad() {
  publish_roberta
  cp -r "$published" my-checkpoint
  mkdir squad
  cp inputs/qa/{train,validation}.json squad
  shorten '_steps 300' '_steps 2'
  run_commands
  expect_in run.log 'loaded the best model on 4 ranks'
  expect_in out/squad/eval_results.json eval_exact_match
  expect_equal "the number of checkpoints" "$(compgen -G 'out/squad/checkpoint-*' | wc -l)" 4
  expect_equal "the files with the token" "$(grep -rl SECRET run.log out)" ""
}

page_t5-formulas() {
  publish google-t5/t5-large --config_name inputs/seq2seq/tiny-t5 --train_file inputs/seq2seq/train.csv
  mkdir data
  sed '1s/.*/utterance,ltl_formula/; 71q' inputs/seq2seq/train.csv >data/train.csv
  sed 3q data/train.csv >data/validation.csv
  shorten '--num_train_epochs 10' '--num_train_epochs 2 --generation_max_length 8'
  run_commands
  expect_in out/formulas/trainer_state.json '"best_model_checkpoint": ".*checkpoint-[24]"'
  expect_in out/formulas/runs/*/events.* eval/exact_match
}

page_vit-sweep() {
  mkdir photos
  cp -r "$tests/image_jobs/fixtures/images/"* photos
  local image
  for image in photos/*/*; do cp "$image" "${image%.png}-again.png"; done
  publish google/vit-base-patch16-224 --config_name inputs/tiny-vit --train_dir photos
  shorten 'inputs/vit_sweep.yaml' 'inputs/vit_sweep.yaml --count 3'
  run_commands
  expect_equal "the finished trials" "$(grep -c '"finished"' out/sweep/ranking.json)" 3
  expect_in out/sweep/trial-003/wandb/offline-run-*/run-*.wandb 'model\.h5'
}

page_llama-zero3() {
  publish_llama meta-llama/Llama-2-7b-hf
  mkdir data
  head -n 8 inputs/chat/train.jsonl >data/train.jsonl
  head -n 2 inputs/chat/validation.jsonl >data/validation.jsonl
  shorten 'checkpoint-250' 'checkpoint-1'
  run_commands
  expect_equal "what is kept" "$(cd out && echo llama/*/*.h5 epoch-1/*.safetensors)" \
    "$(echo llama/checkpoint-{1,2,3}/model.h5 epoch-1/model.safetensors)"
}

page_opennmt-lstm() {
  cp -r "$tests/tasks/fixtures/opennmt" data
  cp data/valid.src data/test.src
  shorten '-train_steps 199300' '-train_steps 4'
  shorten '_steps 2000' '_steps 2'
  run_commands
  expect_in data/model/checkpoint-4/trainer_state.json eval_perplexity
  expect_equal "the number of translations" "$(wc -l <data/test.out)" "$(wc -l <data/test.src)"
}

page_text-classification() {
  publish_roberta
  run_commands
  expect_in out/reviews/config.json RobertaForSequenceClassification
  expect_in out/predicted/predict_results_None.txt '^15	(positive|negative)$'
}

page_from-trainer() {
  publish_roberta
  run_commands
  expect_in out/qa/eval_results.json eval_f1
}

page_from-deepspeed() {
  publish_roberta
  echo 'localhost slots=2' >hostfile
  run_commands
  expect_in run.log 'ZeRO stage 1'
}

page_from-opennmt() {
  shorten 'inputs/opennmt/toy.yaml' 'inputs/opennmt/toy.yaml -train_steps 10'
  run_commands
  expect_in run.log BLEU
}

"page_$(basename "$page" .md)"
