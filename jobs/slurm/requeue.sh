#!/usr/bin/env bash
# Trains for longer than the queue allows: saves before the time is up, and queues itself again.
#   sbatch jobs/slurm/requeue.sh [RUN.yaml] [FLAGS]
#SBATCH --job-name=lockstep
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:4
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
exec lockstep-launch --requeue 20 train "$@"
