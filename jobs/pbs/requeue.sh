#!/usr/bin/env bash
# Trains for longer than the queue allows: saves before the time is up, and queues itself again.
#   qsub -v FLAGS='[RUN.yaml] [FLAGS]' jobs/pbs/requeue.sh
#PBS -N lockstep
#PBS -l select=1:ncpus=16:mpiprocs=4:ompthreads=4:ngpus=4:mem=64gb
#PBS -l walltime=04:00:00
#PBS -j oe
#PBS -V

cd "$PBS_O_WORKDIR" || exit
PATH=$PWD/build/bin:$PATH # Or: module load lockstep
export LOCKSTEP_JOB_SCRIPT=$0
read -ra flags <<<"${FLAGS:?give them with qsub -v, or write them here}"
exec lockstep-launch --requeue 20 train "${flags[@]}"
