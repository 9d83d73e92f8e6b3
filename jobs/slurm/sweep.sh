#!/usr/bin/env bash
# Runs the trials of a sweep side by side, one on each GPU.
#   sbatch jobs/slurm/sweep.sh SWEEP.yaml FLAGS
#SBATCH --job-name=lockstep
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:4
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
exec lockstep-launch sweep "$@"
