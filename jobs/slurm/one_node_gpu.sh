#!/usr/bin/env bash
# Trains on the GPUs of one node, with one rank for each.
#   sbatch jobs/slurm/one_node_gpu.sh [RUN.yaml] [FLAGS]
#SBATCH --job-name=lockstep
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:4
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
exec lockstep-launch train "$@"
