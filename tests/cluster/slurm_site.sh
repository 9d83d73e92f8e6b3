# shellcheck shell=bash disable=SC2029,SC2034
# A real Slurm on the hosts of lab.sh. The nodes claim the size that the templates ask for.

both_nodes_are_idle() { [[ $(sinfo --noheader --states idle --format %D 2>/dev/null) == 2 ]]; }

start_slurm() {
  local site=/run/slurm gpu host
  mkdir -p "$site"/{state,munge,spool-node-{a,b},tmp-node-{a,b}}
  export SLURM_CONF=$site/slurm.conf
  cat >"$SLURM_CONF" <<END
ClusterName=lab
SlurmctldHost=node-a
SlurmUser=root
AuthInfo=socket=$site/munge/socket
StateSaveLocation=$site/state
SlurmdSpoolDir=$site/spool-%n
TmpFS=$site/tmp-%n
SlurmctldPidFile=$site/controller.pid
SlurmdPidFile=$site/%n.pid
SlurmctldLogFile=$site/controller.log
SlurmdLogFile=$site/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
MailProg=/bin/true
ReturnToService=2
MessageTimeout=60
KillWait=60
GresTypes=gpu
NodeName=node-a,node-b CPUs=16 RealMemory=131072 Gres=gpu:4
PartitionName=main Nodes=ALL Default=YES State=UP
END
  echo CgroupPlugin=cgroup/v1 >"$site/cgroup.conf" # Version 2 would need systemd.
  # Slurm only counts these, and no rank sees a GPU.
  for gpu in 4 5 6 7; do mknod "$site/gpu$gpu" c 1 3; done
  echo "Name=gpu File=$site/gpu[4-7] Flags=no_gpu_env" >"$site/gres.conf"

  mungekey --create --keyfile "$site/munge/key"
  munged --force --key-file "$site/munge/key" --socket "$site/munge/socket" \
    --pid-file "$site/munge/pid" --log-file "$site/munge/log" --seed-file "$site/munge/seed"
  slurmctld -c -i
  for host in node-a node-b; do ssh "$host" "SLURM_CONF=$SLURM_CONF slurmd"; done
  cd "$site" || exit
  wait_for "Slurm's nodes" both_nodes_are_idle
}

# submit SBATCH_ARGUMENTS...   Sets `job`, and `log` to its output.
submit() {
  job=$(sbatch --parsable "$@")
  log=slurm-$job.out
}

field() { scontrol --oneliner show job "$job" | sed -E "s/.* $1=([^ ]*).*/\1/"; }
state_is() { [[ $(field JobState) =~ ^($1)$ ]]; }

# expect_end STATE EXIT_CODE
expect_end() {
  wait_for "job $job to end" state_is 'COMPLETED|FAILED|CANCELLED|TIMEOUT'
  expect_equal "the end of job $job" "$(field JobState) $(field ExitCode)" "$1 $2:0"
}
