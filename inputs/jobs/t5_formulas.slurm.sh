#!/usr/bin/env bash
# T5-large learns to write temporal logic. Lockstep spreads it over 2 GPUs as their memory needs.
#   sbatch inputs/jobs/t5_formulas.slurm.sh [FLAGS]
#SBATCH --job-name=t5-formulas
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:2
#SBATCH --mem=64G
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

data=data/formulas # CSV files with the columns "utterance" and "ltl_formula".

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
exec lockstep-launch --requeue 5 train --model_name_or_path google-t5/t5-large --device_map auto \
  --train_file "$data/train.csv" --validation_file "$data/validation.csv" \
  --source_column utterance --target_column ltl_formula --do_train --do_eval \
  --num_train_epochs 10 --learning_rate 1e-4 --weight_decay 0.01 \
  --per_device_train_batch_size 30 --per_device_eval_batch_size 30 --predict_with_generate \
  --eval_strategy epoch --save_strategy epoch --save_total_limit 3 \
  --load_best_model_at_end --metric_for_best_model exact_match \
  --report_to tensorboard --output_dir out/t5-formulas "$@"
