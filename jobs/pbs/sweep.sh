#!/usr/bin/env bash
# Runs the trials of a sweep side by side, one on each GPU.
#   qsub -v FLAGS='SWEEP.yaml FLAGS' jobs/pbs/sweep.sh
#PBS -N lockstep
#PBS -l select=1:ncpus=16:mpiprocs=4:ompthreads=4:ngpus=4:mem=64gb
#PBS -l walltime=04:00:00
#PBS -j oe
#PBS -V

cd "$PBS_O_WORKDIR" || exit
PATH=$PWD/build/bin:$PATH # Or: module load lockstep
read -ra flags <<<"${FLAGS:?give them with qsub -v, or write them here}"
exec lockstep-launch sweep "${flags[@]}"
