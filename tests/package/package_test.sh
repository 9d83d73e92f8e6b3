#!/usr/bin/env bash
# Makes the package of the build folder that is given, unpacks it elsewhere, and uses it there.
# An installed prefix may be given instead. Further arguments configure the project that links it.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
source "$here/../cluster/checks.sh"
given=$(realpath "$1")
unset SLURM_JOB_ID PBS_JOBID
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export HF_DATASETS_CACHE=$scratch/cache

prefix=$given
if [[ -f $given/CPackConfig.cmake ]]; then
  expect_exit 0 cpack --config "$given/CPackConfig.cmake" -B packed
  prefix=$scratch/prefix
  mkdir "$prefix"
  tar --extract --file packed/lockstep-*.tar.gz --strip-components 1 --directory "$prefix"
  rm -r packed
  echo "Nothing in it leads back to the checkout or the build"
  checkout=$(realpath "$here/../..")
  expect_equal "the files that name them" \
    "$(grep -rIlF -e "$given/" -e "$checkout/include" "$prefix")" ""
  expect_equal "the search paths that name them" \
    "$(find "$prefix" -type f \( -name lockstep -perm -u+x -o -name '*.so*' \) \
      -exec readelf --dynamic {} + | grep -F -e "$given/" -e "$checkout/")" ""
fi

if command -v modulecmd >/dev/null; then
  echo "Its module file puts it on the paths"
  eval "$(MODULEPATH=$prefix/share/modulefiles modulecmd bash load lockstep)"
  expect_equal "LOCKSTEP_ROOT" "${LOCKSTEP_ROOT:-}" "$prefix"
else
  echo "[  SKIPPED ] Package.module_file: it needs modulecmd; see tests/cluster/install_tools.sh"
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix:${CMAKE_PREFIX_PATH:-}
fi
inputs=$prefix/share/lockstep/inputs

expect_equal "the launcher" "$(realpath "$prefix/bin/lockstep-launch")" \
  "$(realpath "$prefix")/share/lockstep/jobs/lockstep-launch"
expect_in "$prefix/share/doc/lockstep/LICENSE" 'Apache License'

echo "It runs the RoBERTa job of its own manual"
"$here/../manual/run_page.sh" "$prefix/bin" "$prefix/share/doc/lockstep/docs/jobs/roberta-squad.md" \
  "$inputs"

echo "Its launcher trains on two ranks"
flags=(--config_name "$inputs/tiny-roberta"
  --config_overrides "hidden_size=8,num_attention_heads=2,intermediate_size=8"
  --train_file "$inputs/qa/train.json" --validation_file "$inputs/qa/validation.json" --do_train
  --max_train_samples 4 --max_eval_samples 2 --deepspeed "$inputs/ds_config_zero1.json" --use_cpu
  --threads 1 --eval_strategy epoch --load_best_model_at_end --metric_for_best_model exact_match)
HF_HUB_OFFLINE=1 expect_exit 0 lockstep-launch --ranks 2 train "${flags[@]}" --output_dir out
expect_in run.log "^lockstep-launch: .* $prefix/bin/lockstep train"
expect_in out/trainer_state.json eval_exact_match

echo "The man page and the completion know every command's flags"
expect_in "$prefix/share/man/man1/lockstep.1" '^\.SH LOCKSTEP DOCTOR'
expect_in "$prefix/share/man/man1/lockstep.1" 'save_total_limit'
# shellcheck source=../../packaging/completion.bash
source "$prefix/share/bash-completion/completions/lockstep"
completed() {
  COMP_WORDS=(lockstep "$@") COMP_CWORD=$#
  _lockstep lockstep "${*: -1}"
  echo "${COMPREPLY[*]}"
}
expect_equal "doc" "$(completed doc)" doctor
expect_equal "plan --save_tot" "$(completed plan --save_tot)" --save_total_limit
expect_equal "doctor --out" "$(completed doctor --out)" --output_dir

echo "Another project links the library and trains"
expect_exit 0 cmake -S "$here/consumer" -B consumer "${@:2}"
expect_exit 0 cmake --build consumer
HF_HUB_OFFLINE=1 expect_exit 0 consumer/consumer "${flags[@]}" --output_dir linked
expect_in linked/trainer_state.json '"global_step": 3'
