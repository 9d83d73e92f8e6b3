# shellcheck shell=bash disable=SC2034,SC2154 # Its variables are shared with lockstep-launch.
# Runs the launch line, passes signals on to it, and ends an mpirun that outlives its ranks.

launcher_id='' asked_to_stop='' cancelled=''

pass_on() { [[ -z $launcher_id ]] || kill "-$1" "$launcher_id" 2>/dev/null || true; }

# Both launchers answer SIGTERM by killing the ranks, but hand SIGUSR1 to them, so that they save.
trap 'asked_to_stop=yes; pass_on USR1' USR1
trap 'asked_to_stop=yes cancelled=yes; pass_on USR1' TERM INT
trap 'pass_on USR2' USR2

# `wait` returns at once on a signal, so that its trap need not sit out the nap.
nap() {
  sleep "$1" &
  wait $! || true
} 2>/dev/null

launcher_lives() { kill -0 "$launcher_id" 2>/dev/null; }

# When a link fails just as a job ends, mpirun waits a quarter of an hour for the far node's answer.
watch_mpirun() {
  local patience=$((20 + 2 * ${OMPI_MCA_odls_base_sigkill_timeout:-5})) last_seen=''
  while launcher_lives; do
    # A helper that a signal has killed says nothing of the ranks, but the next look will.
    if pgrep --parent "$launcher_id" --exact lockstep >/dev/null; then
      last_seen=$SECONDS
    elif [[ -n $last_seen ]] && ((SECONDS - last_seen > patience)); then
      say "the ranks on this node ended $patience s ago, and mpirun still waits for a node that is" \
        "out of reach; ending it"
      pass_on KILL
      return 1
    fi
    nap 0.5
  done
}

# launch RANKS COMMAND FLAGS...   Sets `code`.
launch() {
  make_line "$1"
  # lockstep's flags may hold a token, so they stay out of the log.
  say "${settings[*]:+${settings[*]} }${line[*]} $lockstep $2 ..."
  code=0
  [[ -z $dry_run ]] || return 0
  if [[ -n $asked_to_stop ]]; then
    code=75
    return
  fi
  env "${settings[@]}" "${line[@]}" "$lockstep" "${@:2}" &
  launcher_id=$!
  local gave_up=''
  [[ ${line[0]} != mpirun ]] || watch_mpirun || gave_up=yes
  while launcher_lives; do wait "$launcher_id" 2>/dev/null || true; done
  wait "$launcher_id" 2>/dev/null || code=$?
  launcher_id=''
  [[ -z $gave_up ]] || code=1
}
