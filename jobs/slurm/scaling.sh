#!/usr/bin/env bash
# Trains for a few steps on 1, 2, 4... ranks, and compares the speeds in out/scaling/scaling.tsv.
# Each rank keeps its batch; with STRONG=1 in the environment, the job keeps its global batch.
#   sbatch jobs/slurm/scaling.sh [RUN.yaml] [FLAGS]
#SBATCH --job-name=lockstep
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:4
#SBATCH --mem=64G
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@300

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
exec lockstep-launch --scaling out/scaling ${STRONG:+--strong} train "$@" --max_steps 50
