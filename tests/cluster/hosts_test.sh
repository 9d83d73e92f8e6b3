#!/usr/bin/env bash
# Jobs over two hosts under mpirun, with no scheduler.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lab.sh"

# As DeepSpeed takes it, and as Windows saves it.
printf '\xef\xbb\xbf# Our nodes\r\nnode-a slots=1\r\n\r\nnode-b  slots=1 # new\r\n' >/run/hostfile
launch=(lockstep-launch --hostfile /run/hostfile)

# start_job FLAGS...   The job leaves its exit code in the file "code".
start_job() {
  (
    "${launch[@]}" train run.yaml "$@" >job.log 2>&1 &
    echo $! >pid
    code=0
    wait $! || code=$?
    echo "$code" >code
  ) &
  await_training
}

await_end() { wait_for "the job to end" test -s code; }

# Whichever of mpirun and the watchdog notices first names it. The link is still down.
expect_lost_node() {
  [[ $(<code) != @(0|75) ]] || fail "the job exited with $(<code)"
  expect_in job.log 'Remote daemon: .* node-b|rank 1 on node-b has not answered'
  expect_nothing_left
}

resume_and_compare() {
  rm slow
  expect_exit 0 "${launch[@]}" train run.yaml --overwrite_output_dir false
  mv run.log resumed.log
  expect_undisturbed_weights resumed.log
}

the_doctor_sees_both_hosts() {
  expect_exit 0 "${launch[@]}" doctor --mebibytes 1 --threads 1 --output_dir out/new
  expect_in run.log '^ranks: +2 on 2 hosts'
  expect_in run.log '^  node-b: '
  expect_in run.log '^all-reduce: +1.0 MiB at .*B/s'
  expect_in run.log '^write: +2.0 MiB at .*B/s'
  expect_in run.log '^warning: the output folder is in memory'
  expect_not_in run.log 'outlive a lost node'
  expect_equal "what the doctor left" "$(find . -name out -o -name '.lockstep*')" ""
}

the_doctor_names_the_host_that_misses_the_folder() {
  expect_exit 1 mpirun --host node-a,node-b --bind-to none "$(command -v lockstep)" doctor \
    --mebibytes 1 --output_dir /run/local
  expect_in run.log '^problem: rank 1 on node-b cannot see what rank 0 writes in /run/local'
  expect_in run.log '^warning: mpirun could outlive a lost node'
}

sigterm_to_the_launcher_saves_on_both_hosts() {
  start_job
  kill -TERM "$(<pid)"
  await_end
  expect_equal "the exit code" "$(<code)" 75
  resume_and_compare
}

a_cut_link_ends_the_job_on_both_hosts() {
  start_job --stall_timeout 20 --save_steps 1
  wait_for "a checkpoint" test -d out/checkpoint-1
  cut_link
  await_end
  expect_lost_node
  mend_link
  resume_and_compare
}

the_watchdog_does_the_same_for_a_plain_mpirun() {
  local launch=(mpirun --host "node-a,node-b" --bind-to none "$(command -v lockstep)")
  start_job --stall_timeout 10
  cut_link
  await_end
  expect_lost_node
  mend_link
}

# Keepalives are no use once mpirun has sent something that is never acknowledged.
mpirun_is_ended_if_it_outlives_the_ranks() {
  start_job --stall_timeout 30
  cut_link
  kill -KILL "$(pgrep --parent "$(pgrep --parent "$(<pid)" --exact mpirun)" --exact lockstep)"
  await_end
  expect_equal "the exit code" "$(<code)" 1
  expect_in job.log 'mpirun still waits for a node that is out of reach'
  none_run mpirun || fail "mpirun is still there"
  mend_link
}

run_cases the_doctor_sees_both_hosts the_doctor_names_the_host_that_misses_the_folder \
  sigterm_to_the_launcher_saves_on_both_hosts a_cut_link_ends_the_job_on_both_hosts \
  the_watchdog_does_the_same_for_a_plain_mpirun mpirun_is_ended_if_it_outlives_the_ranks
