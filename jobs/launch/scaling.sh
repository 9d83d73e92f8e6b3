# shellcheck shell=bash disable=SC2034,SC2154 # Its variables are shared with lockstep-launch.
# Weak scaling: each rank keeps its batch and its cores as ranks are added. Strong scaling: fewer ranks
# accumulate more batches, so that a step is the same work on any number.

speed_of() {
  sed -En 's/.*"train_samples_per_second": *([0-9.eE+-]+).*/\1/p' "$1/train_results.json"
}

study_scaling() {
  [[ ${arguments[0]} == train ]] || refuse "--scaling works with train only"
  local count counts=() same_threads=() same_batch=() cpus cores
  for ((count = 1; count < ranks; count *= 2)); do
    [[ -n $is_strong ]] && ((ranks % count > 0)) || counts+=("$count")
  done
  counts+=("$ranks")
  # Left to itself, a lone rank would take the cores of those that are missing.
  if [[ -z ${OMP_NUM_THREADS:-} && $threads == 0 ]]; then
    read -r cpus cores < <(count_cpus_and_cores)
    local on_node=$((all_ranks / ${SLURM_JOB_NUM_NODES:-1}))
    [[ -z $hostfile ]] || on_node=${slots[${hosts[0]}]}
    count=$((cores > on_node ? cores / on_node : 1))
    ((${SLURM_CPUS_PER_TASK:-$count} >= count)) || count=$SLURM_CPUS_PER_TASK
    same_threads=(--threads "$count")
  fi

  for count in "${counts[@]}"; do
    [[ -z $is_strong ]] || same_batch=(--gradient_accumulation_steps $((accumulation * ranks / count)))
    launch "$count" "${arguments[@]}" "${same_threads[@]}" "${same_batch[@]}" \
      --output_dir "$scaling_folder/ranks-$count" --overwrite_output_dir \
      --save_strategy no --eval_strategy no --do_eval false --load_best_model_at_end false
    ((code == 0)) || return 0
  done
  [[ -z $dry_run ]] || return 0
  for count in "${counts[@]}"; do
    echo "$count $(speed_of "$scaling_folder/ranks-$count")"
  done | LC_ALL=C awk '
    NR == 1 { alone = $2; print "ranks\texamples/s\tspeed-up\tefficiency" }
    { printf "%d\t%.2f\t%.2f\t%.0f%%\n", $1, $2, $2 / alone, 100 * $2 / alone / $1 }
  ' | tee "$scaling_folder/scaling.tsv"
}
