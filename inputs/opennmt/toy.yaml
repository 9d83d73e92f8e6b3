# lockstep train -config inputs/opennmt/toy.yaml
data:
  corpus_1:
    path_src: inputs/opennmt/train.de
    path_tgt: inputs/opennmt/train.en
  valid:
    path_src: inputs/opennmt/valid.de
    path_tgt: inputs/opennmt/valid.en
src_words_min_frequency: 3
tgt_words_min_frequency: 3

encoder_type: brnn
layers: 1
rnn_size: 32
word_vec_size: 16
dropout: 0.1
param_init: 0.4

optim: adam
learning_rate: 0.02
batch_size: 16
train_steps: 400
valid_steps: 200
report_every: 100
save_checkpoint_steps: 200
save_model: out/toy
