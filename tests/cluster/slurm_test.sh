#!/usr/bin/env bash
# The templates in jobs/slurm, and launches by hand, on a real Slurm of two nodes.
# shellcheck source-path=SCRIPTDIR
needs=(sbatch slurmctld slurmd munged)
source "$(dirname "$0")/lab.sh"
source "$here/slurm_site.sh"
start_slurm

is_requeued() { [[ $(field Restarts) == 1 ]] && state_is PENDING; }
is_requeued_or_over() { is_requeued || state_is 'COMPLETED|FAILED|CANCELLED|TIMEOUT'; }
await_requeue() {
  wait_for "job $job to be requeued" is_requeued_or_over
  is_requeued || fail "job $job ended as $(field JobState)"
  sleep 2 # Slurm refuses a start within the second in which it revoked the job's credential.
}

# Slurm holds a requeued job for two minutes.
resume_and_compare() {
  rm slow
  scontrol update "job=$job" TimeLimit=10:00:00 StartTime=now
  expect_end COMPLETED 0
  expect_undisturbed_weights "$log"
}

two_nodes=(--nodes 2 --ntasks-per-node 1)
short=(plain.yaml --max_steps 2)

slurm_accepts_every_script_as_it_is() {
  local script
  for script in jobs/slurm/*.sh $(grep -l '^#SBATCH' inputs/jobs/*.sh); do
    expect_exit 0 sbatch --test-only "$script"
  done
}

the_plain_templates_train_on_their_ranks() {
  local name ranks
  while read -r name ranks; do
    submit --ntasks-per-node "$ranks" "jobs/slurm/$name.sh" "${short[@]}" --output_dir "$name"
    expect_end COMPLETED 0
    expect_in "$log" '^lockstep-launch: srun --mpi=pmix'
    expect_in "$log" '2 ranks, 1 thread each'
    [[ -f $name/model.safetensors ]] || fail "$name left no model"
  done <<'END'
one_node_cpu 2
one_node_gpu 2
many_nodes_cpu 1
many_nodes_gpu 1
END
}

# The run read its end when that was hours away, so only the template's --signal can stop it.
# Slurm looks at time limits every 30 s.
slurms_signal_saves_and_requeues_and_the_job_resumes() {
  echo 3 >slow
  submit "${two_nodes[@]}" jobs/slurm/requeue.sh run.yaml
  await_training
  scontrol update "job=$job" TimeLimit=5:00
  await_requeue
  expect_in "$log" 'got SIGUSR1'
  resume_and_compare
}

# Slurm 22.05 does not tell a job its end, so lockstep has to ask.
under_mpirun_the_end_of_the_allocation_does_the_same() {
  sed 's/lockstep-launch/& --mpirun/' jobs/slurm/requeue.sh >job.sh
  submit "${two_nodes[@]}" job.sh run.yaml --stop_margin 5h
  await_requeue
  expect_in "$log" '^lockstep-launch: .* mpirun -np 2'
  expect_in "$log" 'the allocation ends in 14[0-9]{3} s'
  resume_and_compare
}

a_cancelled_job_saves_and_stays_cancelled() {
  submit "${two_nodes[@]}" jobs/slurm/requeue.sh run.yaml
  await_training
  scancel "$job"
  wait_for "job $job to end" state_is 'CANCELLED|PENDING'
  expect_equal "its state" "$(field JobState) $(field Restarts)" "CANCELLED 0"
  expect_exit 0 lockstep inspect out/checkpoint-*
}

a_stop_file_saves_and_does_not_requeue() {
  submit "${two_nodes[@]}" jobs/slurm/requeue.sh run.yaml
  await_training
  touch out/STOP
  expect_end FAILED 75
  expect_in "$log" 'not requeued, since a STOP file'
  expect_equal "the count of restarts" "$(field Restarts)" 0
}

requeues_run_out() {
  sed 's/--requeue 20/--requeue 1/' jobs/slurm/requeue.sh >job.sh
  submit --ntasks-per-node 1 job.sh plain.yaml --max_time 0.01
  await_requeue
  scontrol update "job=$job" StartTime=now
  expect_end FAILED 75
  expect_in "$log" 'not requeued, since --requeue 1 is used up'
}

the_sweep_template_runs_every_trial() {
  submit "${two_nodes[@]}" jobs/slurm/sweep.sh sweep.yaml "${short[@]}" --do_eval
  expect_end COMPLETED 0
  expect_two_trials out
}

the_scaling_template_compares_one_rank_with_two() {
  submit --ntasks-per-node 1 jobs/slurm/scaling.sh plain.yaml
  expect_end COMPLETED 0
  expect_scaling_table
  STRONG=1 submit --ntasks-per-node 1 jobs/slurm/scaling.sh plain.yaml
  expect_end COMPLETED 0
  # Both runs have then seen the same examples.
  local epochs='s/.*"epoch": *([0-9.]+).*/\1/p'
  expect_equal "the epochs of one rank" "$(sed -En "$epochs" out/scaling/ranks-1/train_results.json)" 6.25
  expect_equal "the epochs of two" "$(sed -En "$epochs" out/scaling/ranks-2/train_results.json)" 6.25
}

srun_without_pmix_is_refused_with_the_remedy() {
  local kind
  for kind in none pmi2; do
    expect_exit 2 srun --mpi "$kind" --ntasks 2 lockstep train "${short[@]}"
    expect_in run.log "^lockstep: srun without PMIx started 2 processes.*'srun --mpi=pmix'"
    expect_not_in run.log 'MPI_Init'
  done
  # Open MPI then starts, as version 5 always does, with each process on its own.
  expect_exit 2 srun --ntasks 2 env -u SLURM_NODELIST -u SLURM_STEP_ID lockstep train "${short[@]}"
  expect_in run.log '^lockstep: srun without PMIx started 2 processes'
  [[ ! -e out ]] || fail "a refused launch wrote something"
}

launches_that_can_work_do() {
  local doctor=(lockstep doctor --mebibytes 1)
  expect_exit 0 srun --ntasks 1 "${doctor[@]}"
  expect_in run.log '^ranks: +1 on 1 host'
  expect_exit 0 salloc --ntasks 2 --time 30 "${doctor[@]}"
  expect_in run.log '^allocation: +Slurm job [0-9]+, (30:00|2[0-9]:[0-9]{2}) left'
  expect_in run.log '^warning: Slurm job [0-9]+ has room for 2 ranks, and this launch has 1'
  expect_exit 0 srun --ntasks 1 --cpus-per-task 2 mpirun -np 2 --bind-to none "${doctor[@]}"
  expect_in run.log '^ranks: +2 on 1 host'
}

# It runs only when named, since srun waits out KillWait for the far node.
a_cut_link_ends_the_job() {
  submit "${two_nodes[@]}" jobs/slurm/requeue.sh run.yaml --stall_timeout 15
  await_training
  cut_link
  wait_for "job $job to end" state_is 'COMPLETING|FAILED'
  expect_in "$log" '^lockstep: rank 1 on node-b has not answered'
  expect_nothing_left
  expect_equal "the count of restarts" "$(field Restarts)" 0
  mend_link
}

run_cases slurm_accepts_every_script_as_it_is the_plain_templates_train_on_their_ranks \
  srun_without_pmix_is_refused_with_the_remedy launches_that_can_work_do \
  slurms_signal_saves_and_requeues_and_the_job_resumes \
  under_mpirun_the_end_of_the_allocation_does_the_same a_cancelled_job_saves_and_stays_cancelled \
  a_stop_file_saves_and_does_not_requeue requeues_run_out \
  the_scaling_template_compares_one_rank_with_two the_sweep_template_runs_every_trial
