#!/usr/bin/env bash
# Twenty trials of ViT, two at a time, each in its own folder and with its checkpoints as artifacts.
#   sbatch inputs/jobs/vit_sweep.slurm.sh [FLAGS]
#SBATCH --job-name=vit-sweep
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:2
#SBATCH --mem=64G
#SBATCH --time=08:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

images=data/images # One folder for each class.

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
export WANDB_LOG_MODEL=checkpoint
exec lockstep-launch --requeue 5 sweep inputs/vit_sweep.yaml \
  --model_name_or_path google/vit-base-patch16-224 --ignore_mismatched_sizes \
  --train_dir "$images" --do_train --do_eval --fp16 \
  --eval_strategy epoch --save_strategy epoch --logging_strategy epoch --save_total_limit 2 \
  --load_best_model_at_end --metric_for_best_model accuracy \
  --report_to wandb --output_dir out/vit-sweep "$@"
