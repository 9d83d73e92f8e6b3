#!/usr/bin/env bash
# RoBERTa on SQuAD under ZeRO-1, on 4 GPUs. It ends with the model of the best exact match.
#   qsub inputs/jobs/roberta_squad.pbs.sh
#PBS -N roberta-squad
#PBS -l select=1:ncpus=16:mpiprocs=4:ompthreads=4:ngpus=4:mem=64gb
#PBS -l walltime=08:00:00
#PBS -j oe
#PBS -V

model=FacebookAI/roberta-base # Or the folder of a checkpoint of your own.
data=data/squad

cd "$PBS_O_WORKDIR" || exit
PATH=$PWD/build/bin:$PATH # Or: module load lockstep
export LOCKSTEP_JOB_SCRIPT=$0
read -ra flags <<<"${FLAGS:-}"
# To use a DeepSpeed hostfile in place of PBS's nodes, put --hostfile FILE before "train".
exec lockstep-launch --requeue 5 train --model_name_or_path "$model" \
  --config_name FacebookAI/roberta-base --tokenizer_name FacebookAI/roberta-base \
  --train_file "$data/train-v1.1.json" --validation_file "$data/dev-v1.1.json" \
  --do_train --do_eval --max_seq_length 384 --doc_stride 128 --seed 50 \
  --num_train_epochs 4 --learning_rate 4e-5 --warmup_ratio 0.2 \
  --per_device_train_batch_size 32 --per_device_eval_batch_size 32 \
  --deepspeed inputs/ds_config_zero1.json \
  --eval_strategy steps --eval_steps 300 --save_strategy steps --save_steps 300 \
  --save_total_limit 4 --load_best_model_at_end --metric_for_best_model exact_match \
  --logging_steps 50 --report_to wandb --run_name roberta-squad \
  --output_dir out/roberta-squad --overwrite_output_dir "${flags[@]}"
