data: {corpus: speechocean762, split: test}
model: {flow: wav2vec2, context: shared, steps: 8, probes: 1}
