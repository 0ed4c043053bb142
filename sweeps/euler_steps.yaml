# How many Euler steps do the scores need?
# With `wandb agent`, add your corpus to the command, before ${args}.
name: euler_steps
program: lsf
method: grid
metric: {name: cos_rel/auroc_macro, goal: maximize}
parameters:
  model.steps: {values: [2, 4, 8, 16, 32]}
command: [lsf, predict, "${args}"]
