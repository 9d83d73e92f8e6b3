#!/usr/bin/env bash
# OpenNMT's LSTM translator over frozen word vectors, from its own flags, with a task for each GPU.
#   sbatch inputs/jobs/opennmt_lstm.slurm.sh [FLAGS]
#SBATCH --job-name=opennmt-lstm
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:2
#SBATCH --mem=32G
#SBATCH --time=90:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

data=data # What OpenNMT-py 1's preprocess.py and embeddings_to_torch.py wrote.

PATH=$PWD/build/bin:$PATH # Or: module load lockstep
exec lockstep-launch --requeue 5 train -data "$data/data" -world_size 2 -gpu_ranks 0 1 \
  -pre_word_vecs_enc "$data/embeddings.enc.pt" -src_word_vec_size 448 -fix_word_vecs_enc \
  -pre_word_vecs_dec "$data/embeddings.dec.pt" -tgt_word_vec_size 672 -fix_word_vecs_dec \
  -encoder_type rnn -layers 1 -rnn_size 256 -global_attention dot -dropout .2 \
  -batch_size 128 -optim sgd -learning_rate 0.5 -train_steps 199300 -report_every 100 \
  -valid_steps 2000 -early_stopping 10 -save_checkpoint_steps 2000 -save_model "$data/model" "$@"
