#!/usr/bin/env bash
# run.sh [SECONDS] [NAME...]: builds the fuzzers and runs each for SECONDS, 60 by default.
# JOBS says how many to compile and to run at once. FUZZ_CXX names another Clang.
set -euo pipefail
cd "$(dirname "$0")/../.."

all=(safetensors pt tokenizer template rows flags)
seconds=60
if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
  seconds=$1
  shift
fi
names=("$@")
(($# > 0)) || names=("${all[@]}")
for name in "${names[@]}"; do
  [[ " ${all[*]} " == *" $name "* ]] && continue
  echo "usage: $0 [SECONDS] [NAME...], where a NAME is one of: ${all[*]}" >&2
  exit 2
done
jobs=${JOBS:-$(nproc)}
build=$PWD/build/fuzz

[[ -n ${FUZZ_CXX:-} ]] || cmake/install_packages.sh --fuzz
cmake -S tests/fuzz -B "$build" -G Ninja --log-level=WARNING \
  -DCMAKE_CXX_COMPILER="${FUZZ_CXX:-clang++-22}" >/dev/null
cmake --build "$build" --parallel "$jobs" --target "${names[@]}"

# Inputs that reach new code stay in corpus/, so that each run goes on from the last.
fuzz() {
  local corpus=$build/corpus/$1 log=$build/$1.log
  tests/fuzz/seed.sh "$1" "$corpus"
  if ASAN_OPTIONS=quarantine_size_mb=32 UBSAN_OPTIONS=print_stacktrace=1 \
    "$build/$1" "$corpus" -dict="$corpus.dict" -max_total_time="$seconds" -timeout=60 \
    -artifact_prefix="$build/$1-" >"$log" 2>&1; then
    echo "$1: clean; $(tail -n 1 "$log")"
  else
    echo "$1: FAILED; see $log"
    grep -E 'SUMMARY|^lockstep:|what\(\)|Test unit written' "$log"
    return 1
  fi
}
export -f fuzz
export build seconds
# shellcheck disable=SC2016
printf '%s\n' "${names[@]}" | xargs -n 1 -P "$jobs" bash -ec 'fuzz "$1"' _
