# lightning.pytorch==2.6.6
seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: auto
  num_nodes: 1
  logger: false
  fast_dev_run: false
  max_steps: -1
  overfit_batches: 0.0
  check_val_every_n_epoch: 1
  enable_checkpointing: false
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  inference_mode: false
  use_distributed_sampler: true
  detect_anomaly: false
  barebones: false
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  enable_autolog_hparams: true
model:
  flow: flow-1
  steps: 4
  sway: -1.0
  solver: euler
  context: shared
  stride: 3
  probes: 1
  noise: rademacher
  directions: 0
  window:
  - 0.0
  - 0.3
  denoise: false
  seed: 0
  baselines: false
  precision: auto
data:
  split: test
  labels: authors
  speakers: all
  every: 1
  limit: 2
  level: phone
  frames: 1
out: unfinished-run-1
wandb:
  project: lsf
  examples: false
