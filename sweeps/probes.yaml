# How many Hutchinson probes does the likelihood need?
# With `wandb agent`, add your corpus to the command, before ${args}.
name: probes
program: lsf
method: grid
metric: {name: ll_rel/auroc_macro, goal: maximize}
parameters:
  model.probes: {values: [1, 2, 4, 10]}
command: [lsf, predict, "${args}"]
