# shellcheck shell=bash disable=SC2034,SC2154 # Its variables are shared with lockstep-launch.
# Finds where ranks may run. Sets `scheduler` and `all_ranks`, and from a file `hosts` and `slots`.

text_of() {
  local encoding=UTF-8
  [[ $(head -c 2 "$1" | od -An -tx1) != *' f'[ef]' f'[ef] ]] || encoding=UTF-16
  iconv -c -f "$encoding" -t UTF-8 "$1" | LC_ALL=C sed '1s/^\xef\xbb\xbf//; s/\r$//' | tr '\r' '\n'
}

# A line is "HOST slots=N", or "HOST" for one rank. A host's lines add up, as in a PBS node file.
read_hosts() {
  [[ -f $1 && -r $1 ]] || refuse "$1: there is no such hostfile, or it cannot be read"
  (($(stat -Lc %s "$1") <= 16 << 20)) || refuse "$1: a hostfile may have at most 16 MiB"
  local form='^\s*([[:alnum:]_][[:alnum:]_.@-]*)(\s+slots\s*=\s*([1-9][0-9]{0,4}))?\s*$'
  local line number=0 host count
  all_ranks=0
  while IFS= read -r line || [[ -n $line ]]; do
    ((++number))
    line=${line%%#*}
    [[ $line == *[![:space:]]* ]] || continue
    [[ $line =~ $form ]] || refuse "$1, line $number: expected 'HOST' or 'HOST slots=N'"
    host=${BASH_REMATCH[1]} count=${BASH_REMATCH[3]:-1}
    [[ -n ${slots[$host]:-} ]] || hosts+=("$host")
    slots[$host]=$((${slots[$host]:-0} + count))
    ((all_ranks += count))
  done < <(text_of "$1")
  ((all_ranks > 0)) || refuse "$1 names no host"
}

find_hosts() {
  declare -gA slots=()
  hosts=() scheduler=''
  if [[ -n ${SLURM_JOB_ID:-} ]]; then
    scheduler=slurm
  elif [[ -n ${PBS_JOBID:-} ]]; then
    scheduler=pbs
    hostfile=${hostfile:-${PBS_NODEFILE:-}}
  fi
  if [[ -n $hostfile ]]; then
    read_hosts "$hostfile"
  elif [[ $scheduler == slurm ]]; then
    all_ranks=${SLURM_NTASKS:-$((${SLURM_JOB_NUM_NODES:-1} * ${SLURM_NTASKS_PER_NODE:-1}))}
  else
    all_ranks=${ranks:-1}
  fi
}

# Prints how many CPUs this process may use, and on how many physical cores they lie.
count_cpus_and_cores() {
  local ranges range cpu
  IFS=, read -ra ranges < <(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
  for range in "${ranges[@]}"; do
    for ((cpu = ${range%-*}; cpu <= ${range#*-}; ++cpu)); do
      cat "/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list" 2>/dev/null || echo "$cpu"
    done
  done | awk '!seen[$0]++ { ++cores } END { print NR, cores }'
}
