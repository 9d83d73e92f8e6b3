#!/usr/bin/env bash
# Trains on the CPUs of several nodes. One rank for each socket is a good start.
#   sbatch jobs/slurm/many_nodes_cpu.sh [RUN.yaml] [FLAGS]
#SBATCH --job-name=lockstep
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
exec lockstep-launch train "$@" --use_cpu
