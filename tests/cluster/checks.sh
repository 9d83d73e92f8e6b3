# shellcheck shell=bash
# Checks for tests that are shell scripts. The first one that fails ends the test.

fail() {
  echo "FAILED: $*"
  tail -n 60 ./*.log ./*.out ./*.o[0-9]* 2>/dev/null || true
  exit 1
}

# wait_for WHAT COMMAND...   The deadline is only there to turn a hang into a failure.
wait_for() {
  local deadline=$((SECONDS + 180))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "gave up waiting for $1"
    sleep 0.2
  done
}

has() { grep -qsE -- "$2" "$1"; }
expect_in() { has "$@" || fail "$1 lacks /$2/"; }
expect_not_in() { if [[ ! -f $1 ]] || has "$@"; then fail "$1 is missing, or has /$2/"; fi; }
expect_equal() { [[ $2 == "$3" ]] || fail "$1 is '$2', not '$3'"; }

# expect_exit CODE COMMAND...   Its output goes to run.log.
expect_exit() {
  local code=0
  timeout --kill-after 5 180 "${@:2}" >run.log 2>&1 </dev/null || code=$?
  expect_equal "the exit code of '${*:2}'" "$code" "$1"
}
