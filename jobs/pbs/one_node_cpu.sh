#!/usr/bin/env bash
# Trains on the CPUs of one node. One rank for each socket is a good start.
#   qsub -v FLAGS='[RUN.yaml] [FLAGS]' jobs/pbs/one_node_cpu.sh
#PBS -N lockstep
#PBS -l select=1:ncpus=16:mpiprocs=2:ompthreads=8:mem=32gb
#PBS -l walltime=04:00:00
#PBS -j oe
#PBS -V

cd "$PBS_O_WORKDIR" || exit
PATH=$PWD/build/bin:$PATH # Or: module load lockstep
read -ra flags <<<"${FLAGS:?give them with qsub -v, or write them here}"
exec lockstep-launch train "${flags[@]}" --use_cpu
