# shellcheck shell=bash disable=SC2034,SC2154 # Its variables are shared with lockstep-launch.
# Queues a job again when it has stopped for lack of time, and not when a person has stopped it.

prepare_requeue() {
  [[ -n $scheduler ]] || refuse "--requeue works only inside a Slurm or PBS job"
  [[ -z $scaling_folder ]] || refuse "--requeue cannot be combined with --scaling"
  [[ $scheduler == slurm || -f ${LOCKSTEP_JOB_SCRIPT:-} ]] ||
    refuse "--requeue under PBS needs 'export LOCKSTEP_JOB_SCRIPT=\$0' in the job script"
  [[ -n $output_dir ]] || refuse "--requeue works with train and sweep only"
}

# Only an operator may rerun a PBS job, so this submits another, which waits for this one's end.
# Flags of the first qsub are not in the script, so what they asked for is read back.
submit_again() {
  local status name flag value flags=()
  status=$(timeout 60 qstat -f "$PBS_JOBID" | sed -z 's/\n\t//g') || return
  while read -r name flag; do
    value=$(sed -n "s/^    $name = //p" <<<"$status")
    [[ -z $value ]] || flags+=("${flag%% *}" "${flag:3}$value")
  done <<'END'
Job_Name -N
Account_Name -A
project -P
Resource_List.select -l select=
Resource_List.place -l place=
Resource_List.walltime -l walltime=
END
  cd "${PBS_O_WORKDIR:-.}" || return
  env -u CUDA_VISIBLE_DEVICES -u TMPDIR "LOCKSTEP_RESTART_COUNT=$1" timeout 60 \
    qsub -V -q "${PBS_O_QUEUE:-$PBS_QUEUE}" -W "depend=afterany:$PBS_JOBID" "${flags[@]}" \
    "$LOCKSTEP_JOB_SCRIPT"
}

requeue_if_out_of_time() {
  # After SIGTERM the job is cancelled, or else preempted and then the scheduler's to requeue.
  ((code == 75)) && [[ -z $cancelled ]] || return 0
  local restarts=${SLURM_RESTART_COUNT:-${LOCKSTEP_RESTART_COUNT:-0}}
  if [[ -e $output_dir/STOPPED ]]; then
    say "not requeued, since a STOP file stopped the run"
  elif ((restarts >= most_requeues)); then
    say "not requeued, since --requeue $most_requeues is used up; submit it again to go on"
  else
    say "requeueing, $((restarts + 1)) of at most $most_requeues times"
    if [[ $scheduler == slurm ]]; then
      timeout 60 scontrol requeue "$SLURM_JOB_ID"
    else
      submit_again $((restarts + 1))
    fi || say "the job could not be requeued; submit it again to go on"
  fi
}
