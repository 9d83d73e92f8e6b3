# Twenty trials of an image classifier. docs/sweeps.md has the command that runs them.
method: bayes
run_cap: 20
metric:
  name: eval/accuracy
  goal: maximize
parameters:
  learning_rate:
    distribution: log_uniform_values
    min: 1e-5
    max: 1e-3
  weight_decay:
    values: [0.0, 0.01, 0.1, 0.3]
  epochs:
    min: 1
    max: 4
  batch_size:
    values: [8, 16, 32]
