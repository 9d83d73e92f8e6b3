#!/usr/bin/env bash
# seed.sh NAME FOLDER: fills FOLDER with a fuzzer's first inputs, from the repository's own files,
# and FOLDER.dict with the words that its parser knows.
set -euo pipefail
cd "$(dirname "$0")/../.."
name=$1 folder=$2
mkdir -p "$folder"

count=0
keep() {
  count=$((count + 1))
  cat >"$folder/seed-$count"
}
keep_files() { for file; do keep <"$file"; done; }
# keep_flags FILE WORD...
keep_flags() { keep < <(printf '%s\n' "${@:2}" ====; cat "$1"); }

case $name in
  safetensors)
    sources=(src/data/safetensors_header.cpp)
    keep_files tests/data/fixtures/*.safetensors tests/data/fixtures/torch/*.safetensors
    ;;
  pt)
    sources=(src/data/{torch_*,pickle}.cpp)
    keep_files tests/data/fixtures/torch/*.pt
    ;;
  tokenizer)
    sources=(src/text/*.cpp)
    for file in tests/text/fixtures/*/*.{json,model}; do
      for config in '{}' inputs/{tiny-roberta,seq2seq/tiny-t5}/tokenizer_config.json; do
        [[ -f $config ]] && config=$(<"$config")
        keep < <(cat "$file"; printf '\n====\n%s\n====\nZoë ﬁnds 京 😀\n' "$config")
      done
    done
    ;;
  template)
    sources=(src/jinja/*.cpp)
    keep_files tests/tasks/fixtures/templates/*.jinja
    while IFS= read -r line; do keep <<<"$line"; done <tests/jinja/fixtures/snippets.txt
    ;;
  rows)
    sources=(src/data/{squad,python_literal,json_records,table_*}.cpp)
    for file in inputs/seq2seq/validation.csv inputs/chat/validation.jsonl inputs/qa/validation.json \
      tests/faults/questions.jsonl tests/fuzz/questions.csv; do
      start=$(head -n 5 "$file" | cut -c 1-1500)
      keep <<<"$start"
      keep < <(gzip <<<"$start")
      for encoding in UTF-16 UTF-32BE WINDOWS-1252; do
        keep < <(iconv -c -f UTF-8 -t "$encoding" <<<"$start")
      done
    done
    ;;
  flags)
    sources=(src/config/*.cpp)
    run=(--model_name_or_path m --train_file t.json --output_dir o --do_train)
    keep_flags inputs/ds_config_zero1.json train "${run[@]}" --deepspeed a.json
    keep_flags inputs/ds_config_zero1.json train "${run[@]}" --lr_scheduler_kwargs "{'power': 2}"
    keep_flags tests/jobs/fixtures/format-1/flags.yaml train a.yaml "${run[@]}"
    keep_flags tests/jobs/fixtures/format-1/flags.yaml plan a.yaml --ranks 4
    keep_flags inputs/vit_sweep.yaml sweep a.yaml "${run[@]}"
    keep_flags inputs/vit_sweep.yaml generate --model_name_or_path m --prompt p --num_beams 2
    keep_flags inputs/vit_sweep.yaml generate -model m -src s -beam_size 2
    for file in inputs/opennmt/*.yaml; do keep_flags "$file" train -config a.yaml -world_size 2; done
    ;;
esac
grep -ohE '"[A-Za-z_][A-Za-z0-9_.]{2,50}[?*]?"' "${sources[@]}" | tr -d '?*' | sort -u >"$folder.dict"
