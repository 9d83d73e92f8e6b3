# shellcheck shell=bash disable=SC2034,SC2154 # Its variables are shared with lockstep-launch.
# Builds the launch line: `settings` for its environment, and `line` for its words.

# A value that the user has exported stays.
set_default() { [[ -n ${!1:-} ]] || settings+=("$1=$2"); }

srun_line() {
  # A rank that srun killed because another had exited with 75 would hide that code.
  line=(srun "--mpi=${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit=0 --export=ALL "--ntasks=$1")
  # srun does not take this from sbatch in every version, and a rank would then have one CPU.
  [[ -z ${SLURM_CPUS_PER_TASK:-} ]] || line+=("--cpus-per-task=$SLURM_CPUS_PER_TASK")
  if (($1 < all_ranks)); then
    local nodes=${SLURM_JOB_NUM_NODES:-1}
    local each=$(((all_ranks + nodes - 1) / nodes))
    line+=("--nodes=$((($1 + each - 1) / each))" "--ntasks-per-node=$(($1 < each ? $1 : each))")
  fi
}

# mpirun must find a node lost before the watchdog ends the ranks: after that it would wait for TCP
# to give up. These add up to two fifths of the watchdog's limit.
set_keepalives() {
  local limit=$((stall_timeout > 0 && stall_timeout < 300 ? stall_timeout : 300)) prefix=OMPI
  [[ $(mpirun --version 2>/dev/null) != *'(Open MPI) '[5-9].* ]] || prefix=PRTE
  set_default ${prefix}_MCA_oob_tcp_keepalive_time $(((limit + 4) / 5))
  set_default ${prefix}_MCA_oob_tcp_keepalive_intvl $(((limit + 14) / 15))
  set_default ${prefix}_MCA_oob_tcp_keepalive_probes 3
}

# mpirun counts cores from the first that it may use, whoever else is running there. So ranks are
# bound only where the job has all of those. Elsewhere lockstep keeps to its count of threads.
add_binding() {
  local on_node=$all_ranks each='' cpus cores host
  read -r cpus cores < <(count_cpus_and_cores)
  if [[ $scheduler == slurm && -z $hostfile ]]; then
    on_node=$((all_ranks / ${SLURM_JOB_NUM_NODES:-1})) each=${SLURM_CPUS_PER_TASK:-}
    ((on_node * ${SLURM_JOB_NUM_NODES:-1} == all_ranks)) || each=''
  elif [[ $scheduler == pbs && -n $hostfile ]]; then
    on_node=${slots[${hosts[0]}]} each=${NCPUS:-}
    # Without ompthreads, PBS may offer each rank the CPUs of its whole chunk.
    if [[ -n $each && ${OMP_NUM_THREADS:-} == "$each" ]] && ((each * on_node > cpus)); then
      each=$((each > on_node ? each / on_node : 1))
      settings+=("OMP_NUM_THREADS=$each")
    fi
    for host in "${hosts[@]}"; do ((${slots[$host]} == on_node)) || each=''; done
  fi
  if [[ -n $each ]] && (((each * on_node == cores || each * on_node == cpus) && cores >= on_node)); then
    line+=(--map-by "ppr:$on_node:node:PE=$((cores / on_node))" --bind-to core)
  else
    line+=(--bind-to none)
  fi
}

mpirun_line() {
  line=(mpirun -np "$1")
  local host list='' name
  for host in "${hosts[@]}"; do list+=,$host:${slots[$host]}; done
  [[ -z $list ]] || line+=(--host "${list#,}")
  add_binding
  set_keepalives
  # A scheduler's SIGTERM also reaches mpirun, which would leave the ranks 2 s to save in, not 10.
  [[ -z $scheduler ]] || set_default OMPI_MCA_odls_base_sigkill_timeout 5
  # ssh passes no variables on. Only names appear on the line, since some values are secrets.
  for name in $(compgen -e); do
    case $name in
      PATH | LD_LIBRARY_PATH | HF_* | HUGGING* | TRANSFORMERS_* | WANDB_* | NCCL_* | UCX_* | OMP_* | \
        LOCKSTEP_* | PBS_JOBID | [Hh][Tt][Tt][Pp]*_[Pp][Rr][Oo][Xx][Yy] | no_proxy | NO_PROXY) line+=(-x "$name") ;;
    esac
  done
}

# make_line RANKS COMMAND FLAGS...
make_line() {
  settings=()
  if [[ $scheduler == slurm && -z $use_mpirun$hostfile &&
    (-n ${SLURM_MPI_TYPE:-} || $(srun --mpi=list 2>&1) == *pmix*) ]]; then
    srun_line "$1"
  else
    mpirun_line "$1"
  fi
}
