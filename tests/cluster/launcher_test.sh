#!/usr/bin/env bash
# lockstep-launch's options and hostfiles, and the doctor on one machine. It needs no root.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
source "$(dirname "$0")/checks.sh"
PATH=$(realpath "$1"):$PATH
unset SLURM_JOB_ID PBS_JOBID "${!OMPI_MCA_oob@}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

dry() { expect_exit "$1" lockstep-launch --dry_run "${@:2}"; }

echo "Every form of a hostfile gives the same hosts"
printf 'one slots=2\ntwo.example slots=1\n' >deepspeed
printf 'one\ntwo.example\none' >pbs
printf '\xef\xbb\xbf\tone  slots = 2 # ours\r\n\r\n# caf\xe9\r\ntwo.example\r\n' >windows
iconv -t UTF-16 deepspeed >utf16
tr '\n' '\r' <deepspeed >mac
for file in deepspeed pbs windows utf16 mac; do
  dry 0 --hostfile "$file" doctor
  expect_in run.log ' mpirun -np 3 --host one:2,two.example:1 '
done
dry 0 --hostfile=pbs --ranks=2 doctor
expect_in run.log ' mpirun -np 2 '

echo "A bad hostfile is refused with its line"
for line in 'two slots=0' 'two slots=four' 'two 4' '-two' 'two,three'; do
  printf 'one\n%s\n' "$line" >bad
  dry 2 --hostfile bad train
  expect_in run.log "bad, line 2: expected 'HOST' or 'HOST slots=N'"
done
echo '# nothing' >bad
while IFS='|' read -r words cause; do
  read -ra words <<<"$words"
  dry 2 "${words[@]}"
  expect_in run.log "$cause"
done <<'END'
--hostfile bad train|bad names no host
--hostfile missing train|missing: there is no such hostfile
--hostfile pbs --ranks 4 train|the hosts have room for 3
--ranks two train|--ranks needs a number
train --do_trian|did you mean --do_train
--requeue 3 doctor|only inside a Slurm or PBS job
--do_train|lockstep's own flags come after its command
--scaling out doctor|train only
--strong doctor|--strong needs --scaling
END

echo "Keepalives give up before the watchdog does"
train=(--do_train --config_name tiny --train_file rows.csv)
echo 'stall_timeout: 30  # short' >run.yaml
dry 0 train "${train[@]}"
expect_in run.log 'keepalive_time=60 .*intvl=20 .*probes=3 '
dry 0 train run.yaml "${train[@]}"
expect_in run.log 'keepalive_time=6 .*intvl=2 .*probes=3 '
dry 0 train run.yaml "${train[@]}" --stall-timeout=5
expect_in run.log 'keepalive_time=1 .*intvl=1 .*probes=3 '

echo "The folder that may hold STOPPED is known however the flags name it"
printf '{"seed": 1, "output_dir": "runs, #1"}' >run.json
printf 'method: grid\nparameters: {seed: {values: [1, 2]}}\n' >sweep.yaml
expect_folder() {
  expect_exit 0 lockstep --for-launcher 1 "${@:2}"
  expect_equal "the answer for '${*:2}'" "$(<run.log)" "300 0 1 $1"
}
expect_folder 'runs, #1' train run.json "${train[@]}"
expect_folder 'runs, #1' sweep sweep.yaml run.json "${train[@]}"
expect_folder "$HOME/runs" train "${train[@]}" --output=~/runs
expect_folder data/model train -data data/data -save_model data/model

echo "Tokens reach the ranks and stay out of the log"
HF_TOKEN=hf_secret dry 0 train "${train[@]}" --token hf_secret
expect_in run.log ' -x HF_TOKEN '
expect_not_in run.log secret

echo "The doctor passes a sound folder, and fails one that cannot be written"
doctor=(lockstep-launch --ranks 2 doctor --use_cpu --mebibytes 1)
expect_exit 0 "${doctor[@]}" --threads "$((2 * $(nproc --all)))"
expect_in run.log '^libraries: +Lockstep [0-9.]+, .*MPI.*, HDF5 [0-9.]+, oneDNN [0-9.]+, Kokkos'
expect_in run.log '^warning: on .*, [0-9]+ threads share'
expect_exit 1 "${doctor[@]}" --output_dir deepspeed/out
expect_in run.log '^problem: deepspeed: cannot write there: Not a directory'
expect_exit 2 lockstep doctor --output_dri out
expect_in run.log 'did you mean --output_dir'
