# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2029,SC2034,SC2154 # Its variables are shared with the tests that source it.
# Two hosts, node-a and node-b, that share the working folder and nothing with the machine.
#
# A test sources this and is started again, as process 1 of new namespaces on a file system in
# memory. However it ends, the kernel then removes every process, link, mount and file that it made.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source_folder=$(cd "$here/../.." && pwd)

skip() {
  echo "[  SKIPPED ] Cluster.$(basename "$0" .sh): $*"
  exit 77
}

if [[ $$ != 1 || -z ${LAB_PATH:-} ]]; then
  ((EUID == 0)) || skip "it needs root"
  for tool in unshare nsenter setpriv ip pgrep "${needs[@]:-ip}"; do
    command -v "$tool" >/dev/null || skip "it needs $tool; see tests/cluster/install_tools.sh"
  done
  isolate=(unshare --pid --fork --kill-child --mount-proc --net --uts --ipc)
  "${isolate[@]}" ip link add type veth 2>/dev/null || skip "it needs namespaces and veth links"
  binaries=$(realpath "${1:?give the folder that holds the lockstep binary}")
  setpriv --pdeathsig KILL "${isolate[@]}" env -i "LAB_PATH=$here/bin:$binaries:$PATH" \
    ${LD_LIBRARY_PATH:+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"} "$BASH" "$(realpath "$0")" "${@:2}" &
  wait $!
  exit
fi

chosen=("$@")
# Both hosts' ranks take turns on this machine's few cores, so none may spin.
export PATH=$LAB_PATH HOME=/run/home TMPDIR=/run/tmp HF_HUB_OFFLINE=1 WANDB_MODE=offline \
  CUDA_VISIBLE_DEVICES='' OMP_WAIT_POLICY=passive OMPI_MCA_mpi_yield_when_idle=1 \
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_odls_base_sigkill_timeout=0

source "$here/checks.sh"

none_run() { ps -eo state=,comm= | awk -v names="^($1)$" '$1 != "Z" && $2 ~ names { exit 1 }'; }
expect_nothing_left() { wait_for "the job's processes to end" none_run 'lockstep|mpirun|orted|srun'; }

make_hosts() {
  mount -t tmpfs lab /run
  mount -t tmpfs lab /dev/shm
  mkdir /run/{home,tmp,local}
  printf '%s\n' '127.0.0.1 localhost' '10.77.0.1 node-a' '10.77.0.2 node-b' >/run/hosts
  mount --bind /run/hosts /etc/hosts
  hostname node-a
  unshare --net --uts --mount sh -c \
    'hostname node-b; mount -t tmpfs own /run/local; echo $$ >/run/node-b; exec sleep infinity' &
  wait_for node-b test -s /run/node-b
  ip link add wire type veth peer name wire netns "$(</run/node-b)"
  local host number=0
  for host in node-a node-b; do
    ssh "$host" "ip addr add 10.77.0.$((++number))/24 dev wire; ip link set wire up; ip link set lo up"
  done
}

set_far_end() { nsenter --target "$(</run/node-b)" --net ip link set wire "$1"; }
cut_link() { touch /run/link_is_cut && set_far_end down; }
mend_link() { set_far_end up && rm /run/link_is_cut; }

# run.yaml trains a small T5 with dropout. While the file "slow" exists, each step also takes
# the seconds in it, and makes the file "under_way". So a test need not race the run to stop it.
write_run() {
  ln -s "$source_folder"/{inputs,jobs} .
  cat >pace.sh <<'END'
trap '' TERM USR1
if [ -e slow ]; then
  [ ! -e tried ] || touch under_way
  touch tried
  sleep "$(cat slow)"
fi
echo '{"paced": 1}'
END
  cat >plain.yaml <<'END'
config_name: inputs/seq2seq/tiny-t5
config_overrides: d_model=8,d_kv=4,num_heads=2,d_ff=8,num_layers=1,num_decoder_layers=1,dropout_rate=0.1
train_file: inputs/seq2seq/train.csv
validation_file: inputs/seq2seq/validation.csv
max_train_samples: 16
max_eval_samples: 1
max_source_length: 8
max_target_length: 4
per_device_train_batch_size: 1
do_train: true
max_steps: 24
save_strategy: steps
zero_stage: 1
threads: 1
output_dir: out
END
  cat plain.yaml - >run.yaml <<'END'
overwrite_output_dir: true
eval_strategy: steps
eval_steps: 1
predict_with_generate: true
metric_command: exec sh pace.sh
END
  cat >sweep.yaml <<'END'
method: grid
metric: {name: eval_loss, goal: minimize}
parameters: {learning_rate: {values: [0.001, 0.01]}}
END
  echo 1 >slow
}

await_training() { wait_for "training to be under way" test -e under_way; }

# The run in "out", of two ranks, has been resumed to the bits of one that nothing disturbed.
expect_undisturbed_weights() {
  expect_in "$1" 'resuming from'
  [[ -d /run/undisturbed ]] ||
    expect_exit 0 lockstep-launch --ranks 2 train plain.yaml --output_dir /run/undisturbed
  cmp /run/undisturbed/model.safetensors out/model.safetensors || fail "the weights differ"
}

expect_two_trials() {
  expect_equal "the count of trials" \
    "$(find "$1" -mindepth 2 -maxdepth 2 -name eval_results.json | wc -l)" 2
}

expect_scaling_table() {
  expect_in out/scaling/scaling.tsv '^1\s[0-9.]+\s1.00\s100%$'
  expect_in out/scaling/scaling.tsv '^2\s[0-9.]+\s[0-9.]+\s[0-9]+%$'
  expect_in "$log" '1 rank, 1 thread each'
  expect_in "$log" '2 ranks, 1 thread each'
}

# Runs each named function in a fresh folder, or else those that the command line names.
run_cases() {
  local name started
  ((${#chosen[@]} == 0)) || set -- "${chosen[@]}"
  for name in "$@"; do
    declare -F "$name" >/dev/null || fail "there is no case $name"
    echo "[ RUN      ] $name"
    started=$SECONDS
    mkdir "/run/$name"
    cd "/run/$name"
    write_run
    "$name"
    expect_nothing_left
    echo "[       OK ] $name ($((SECONDS - started)) s)"
  done
}

make_hosts
