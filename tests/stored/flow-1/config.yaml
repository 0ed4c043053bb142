# lightning.pytorch==2.6.6
seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  logger: false
  fast_dev_run: false
  max_epochs: 1
  max_steps: -1
  limit_train_batches: 80.0
  overfit_batches: 0.0
  check_val_every_n_epoch: 1
  enable_checkpointing: false
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  inference_mode: true
  use_distributed_sampler: true
  detect_anomaly: false
  barebones: false
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  enable_autolog_hparams: true
model:
  design:
    layers:
    - 6
    - 10
    hidden: 16
    features: 8
    width: 32
    depth: 1
  rows: 16
  crop: 48
  learning_rate: 0.003
  classifier_epochs: 3
data:
  root: list.csv
  split: train
  labels: authors
  speakers: all
  every: 1
  level: phone
  frames: 8000
out: flow-1
steps: 80
