# The paper's protocol. One Rademacher probe stands in for its ten Gaussian ones: both estimate the same trace.
# docs/results.md compares their errors; --model.probes 4 matches the paper's.
data: {corpus: cmu_kids, labels: authors}
model: {flow: f5, context: per_segment, steps: 32, sway: -1.0, solver: euler, probes: 1}
