data: {corpus: speechocean762, split: test}
model: {flow: wav2vec2, context: shared, steps: 4, probes: 1}
