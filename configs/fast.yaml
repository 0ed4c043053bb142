# All ten scores from one trajectory for each condition. Give it after a corpus's preset.
model: {context: shared, steps: 4, probes: 1}
