# Probes, steps and context together.
# With `wandb agent`, add your corpus to the command, before ${args}.
name: protocol
program: lsf
method: grid
metric: {name: cos_rel/auroc_macro, goal: maximize}
parameters:
  model.context: {values: [shared, interleaved, per_segment]}
  model.steps: {values: [4, 32]}
  model.probes: {values: [1, 4]}
command: [lsf, predict, "${args}"]
