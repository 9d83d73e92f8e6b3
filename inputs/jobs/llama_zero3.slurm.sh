#!/usr/bin/env bash
# Llama 7B under ZeRO-3. Each epoch's model is kept, and only the newest has optimizer state.
#   sbatch inputs/jobs/llama_zero3.slurm.sh [FLAGS]
#SBATCH --job-name=llama-zero3
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:4
#SBATCH --mem=128G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@900
#SBATCH --requeue
#SBATCH --open-mode=append

model=meta-llama/Llama-2-7b-hf # Gated: export HF_TOKEN, or give a folder.
data=data/instructions

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
exec lockstep-launch --requeue 5 train --model_name_or_path "$model" \
  --train_file "$data/train.jsonl" --validation_file "$data/validation.jsonl" --block_size 2048 \
  --do_train --do_eval --zero_stage 3 --bf16 --gradient_checkpointing \
  --num_train_epochs 3 --learning_rate 2e-5 --lr_scheduler_type cosine --warmup_ratio 0.03 \
  --per_device_train_batch_size 4 --gradient_accumulation_steps 8 \
  --eval_strategy epoch --save_strategy epoch --keep_optimizer_last 1 --save_dtype bf16 \
  --output_dir out/llama-zero3 "$@"
