# An LSTM translator over large, frozen tables of pretrained vectors, on 2 GPUs or 2 CPU ranks:
#   srun --mpi=pmix --ntasks=2 lockstep train -config inputs/opennmt/frozen_vectors.yaml
# It reads what OpenNMT-py 1's preprocess.py and embeddings_to_torch.py wrote to data/.
# bench/make_translator_data.py makes up such files.
data: data/data
pre_word_vecs_enc: data/embeddings.enc.pt
pre_word_vecs_dec: data/embeddings.dec.pt
fix_word_vecs_enc: true
fix_word_vecs_dec: true
src_word_vec_size: 448
tgt_word_vec_size: 672

encoder_type: rnn
layers: 1
rnn_size: 256
global_attention: dot
dropout: 0.2

world_size: 2
batch_size: 128
optim: sgd
learning_rate: 0.5
train_steps: 199300
valid_steps: 2000
early_stopping: 10
report_every: 100

save_model: data/model
save_checkpoint_steps: 2000
