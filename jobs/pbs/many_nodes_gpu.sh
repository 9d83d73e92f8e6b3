#!/usr/bin/env bash
# Trains on the GPUs of several nodes, with one rank for each.
#   qsub -v FLAGS='[RUN.yaml] [FLAGS]' jobs/pbs/many_nodes_gpu.sh
#PBS -N lockstep
#PBS -l select=2:ncpus=16:mpiprocs=4:ompthreads=4:ngpus=4:mem=64gb
#PBS -l place=scatter
#PBS -l walltime=04:00:00
#PBS -j oe
#PBS -V

cd "$PBS_O_WORKDIR" || exit
PATH=$PWD/build/bin:$PATH # Or: module load lockstep
read -ra flags <<<"${FLAGS:?give them with qsub -v, or write them here}"
exec lockstep-launch train "${flags[@]}"
