# All ten scores from one trajectory for each condition. Give it after a corpus's preset.
model: {context: shared, steps: 4, solver: euler_ideal, probes: 1, noise: rademacher, baselines: false}
