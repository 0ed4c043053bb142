# The paper's protocol, with its GOP baselines. Local probes stand in for its ten Gaussian ones:
# both estimate the same trace without bias. docs/results.md compares their errors.
data: {corpus: cmu_kids, labels: authors, aligner: forced}
model:
  flow: f5
  context: per_segment
  steps: 32
  sway: -1.0
  solver: euler
  probes: 4
  noise: local
  baselines: true
