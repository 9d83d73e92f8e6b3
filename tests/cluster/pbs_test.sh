#!/usr/bin/env bash
# The templates in jobs/pbs, under the stand-in for OpenPBS in pbs/.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lab.sh"
mkdir /run/pbs
export PATH=$here/pbs:$PATH TZ=FAR-9

# submit FLAGS QSUB_ARGUMENTS...
submit() { follow "$(qsub -v "FLAGS=$1" "${@:2}")"; }
follow() { job=$1 log=lockstep.o${1%.*}; }

attribute() { qstat -f "$job" | sed -z 's/\n\t//g' | sed -n "s/^    $1 = //p"; }
state_is() { [[ $(attribute job_state) == "$1" ]]; }
await_end() { wait_for "job $job to end" state_is F; }
expect_end() {
  await_end
  expect_equal "the exit status of job $job" "$(attribute Exit_status)" "$1"
}
count_jobs() { find /run/pbs -name '*.SC' | wc -l; }

two_nodes=(-l select=2:ncpus=1:mpiprocs=1:ompthreads=1:ngpus=1:mem=1gb)

every_script_asks_for_what_pbs_has_and_gets_its_ranks() {
  # Only to start so many ranks would take long.
  mkdir -p build/bin
  printf '#!/bin/sh\nexec %s --dry_run "$@"\n' "$(command -v lockstep-launch)" >build/bin/lockstep-launch
  chmod +x build/bin/lockstep-launch
  local script hosts flags
  while read -r script hosts; do
    flags=plain.yaml
    [[ $script != */sweep.sh ]] || flags="sweep.yaml $flags --do_eval"
    submit "$flags" "$script"
    expect_end 0
    expect_in "$log" "^lockstep-launch: .* mpirun -np $hosts "
  done <<'END'
jobs/pbs/one_node_cpu.sh 2 --host node-a:2
jobs/pbs/one_node_gpu.sh 4 --host node-a:4
jobs/pbs/many_nodes_cpu.sh 4 --host node-a:2,node-b:2
jobs/pbs/many_nodes_gpu.sh 8 --host node-a:4,node-b:4
jobs/pbs/requeue.sh 4 --host node-a:4
jobs/pbs/sweep.sh 4 --host node-a:4
jobs/pbs/scaling.sh 8 --host node-a:4,node-b:4
END
}

a_job_that_has_the_whole_node_binds_its_ranks() {
  local cpus
  cpus=$(nproc)
  printf '%s\n' "#PBS -V" "#PBS -N lockstep" "#PBS -l walltime=00:30:00" \
    "lockstep-launch doctor --mebibytes 1 --threads 1" >job.sh
  submit none -l "select=2:ncpus=$cpus:mpiprocs=1" job.sh
  expect_end 0
  expect_in "$log" ' --map-by ppr:1:node:PE=[0-9]+ --bind-to core '
  expect_in "$log" "^allocation: +PBS job $job, (30:00|2[0-9]:[0-9]{2}) left"
  expect_in "$log" '^ranks: +2 on 2 hosts'
}

the_plain_templates_train() {
  local name
  for name in {one_node,many_nodes}_{cpu,gpu}; do
    local nodes=(-l select=1:ncpus=2:mpiprocs=2:ompthreads=1)
    [[ $name == one* ]] || nodes=("${two_nodes[@]}")
    submit "plain.yaml --max_steps 2 --output_dir $name" "${nodes[@]}" "jobs/pbs/$name.sh"
    expect_end 0
    expect_in "$log" '2 ranks, 1 thread each'
    [[ -f $name/model.safetensors ]] || fail "$name left no model"
  done
}

the_end_of_the_walltime_saves_and_submits_a_job_that_resumes() {
  submit "run.yaml --stop_margin 1h" "${two_nodes[@]}" -l walltime=00:30:00 -A ours -q long \
    jobs/pbs/requeue.sh
  wait_for "job $job to start" test -e "$log"
  touch /run/pbs/closed
  expect_end 75
  expect_in "$log" 'the allocation ends in 1[678][0-9]{2} s'
  follow "$(count_jobs).lab"
  expect_equal "what the next job asks for" \
    "$(for name in queue Account_Name Resource_List.{select,walltime}; do attribute "$name"; done | xargs)" \
    "long ours ${two_nodes[1]#*=} 00:30:00"
  echo "Resource_List.walltime = 10:00:00" >>"/run/pbs/$job.attributes"
  rm slow /run/pbs/closed
  expect_end 0
  expect_undisturbed_weights "$log"
}

a_job_that_pbs_reruns_saves_and_resumes() {
  local before
  OMPI_MCA_odls_base_sigkill_timeout='' submit run.yaml -l select=1:ncpus=2:mpiprocs=2:ompthreads=1 \
    jobs/pbs/requeue.sh
  before=$(count_jobs)
  await_training
  touch /run/pbs/closed "/run/pbs/$job.qrerun"
  wait_for "job $job to be queued again" state_is Q
  rm slow /run/pbs/closed
  expect_end 0
  expect_equal "the count of jobs" "$(count_jobs)" "$before"
  expect_undisturbed_weights "$log"
}

a_stop_file_saves_and_submits_nothing() {
  submit run.yaml "${two_nodes[@]}" jobs/pbs/requeue.sh
  await_training
  touch out/STOP
  expect_end 75
  expect_in "$log" 'not requeued, since a STOP file'
  expect_equal "the newest job" "$(count_jobs).lab" "$job"
}

roberta_on_squad_runs_in_small() {
  mkdir -p data/squad
  cp inputs/qa/train.json data/squad/train-v1.1.json
  cp inputs/qa/validation.json data/squad/dev-v1.1.json
  submit "--model_name_or_path None --config_name inputs/tiny-roberta --tokenizer_name \
inputs/tiny-roberta --max_train_samples 4 --max_eval_samples 2 --max_steps 2 --eval_steps 1 \
--save_steps 1 --threads 1" -N lockstep inputs/jobs/roberta_squad.pbs.sh
  expect_end 0
  expect_in "$log" '4 ranks, 1 thread each'
  expect_in out/roberta-squad/trainer_state.json '"best_model_checkpoint": ".*checkpoint-[12]"'
}

the_sweep_template_runs_every_trial() {
  submit "sweep.yaml plain.yaml --max_steps 2 --do_eval" "${two_nodes[@]}" jobs/pbs/sweep.sh
  expect_end 0
  expect_two_trials out
}

the_scaling_template_compares_one_rank_with_two() {
  submit plain.yaml "${two_nodes[@]}" jobs/pbs/scaling.sh
  expect_end 0
  expect_scaling_table
}

run_cases every_script_asks_for_what_pbs_has_and_gets_its_ranks \
  a_job_that_has_the_whole_node_binds_its_ranks the_plain_templates_train \
  the_scaling_template_compares_one_rank_with_two \
  the_end_of_the_walltime_saves_and_submits_a_job_that_resumes \
  a_job_that_pbs_reruns_saves_and_resumes a_stop_file_saves_and_submits_nothing \
  roberta_on_squad_runs_in_small the_sweep_template_runs_every_trial
