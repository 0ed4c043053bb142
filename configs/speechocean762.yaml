data: {corpus: speechocean762, split: test}
model: {flow: whisper, context: shared, steps: 8, probes: 1}
