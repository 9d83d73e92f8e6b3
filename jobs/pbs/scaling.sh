#!/usr/bin/env bash
# Trains for a few steps on 1, 2, 4... ranks, and compares the speeds in out/scaling/scaling.tsv.
# Each rank keeps its batch; with STRONG=1 in the environment, the job keeps its global batch.
#   qsub -v FLAGS='[RUN.yaml] [FLAGS]' jobs/pbs/scaling.sh
#PBS -N lockstep
#PBS -l select=2:ncpus=16:mpiprocs=4:ompthreads=4:ngpus=4:mem=64gb
#PBS -l place=scatter
#PBS -l walltime=01:00:00
#PBS -j oe
#PBS -V

cd "$PBS_O_WORKDIR" || exit
PATH=$PWD/build/bin:$PATH # Or: module load lockstep
read -ra flags <<<"${FLAGS:?give them with qsub -v, or write them here}"
exec lockstep-launch --scaling out/scaling ${STRONG:+--strong} train "${flags[@]}" --max_steps 50
