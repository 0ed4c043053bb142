# The bundled `wav2vec2` flow. Its model card says how to make the speech for --native.
data: {corpus: speechocean762, split: train}
model:
  design: {encoder: facebook/wav2vec2-base-960h, layers: [6, 10], hidden: 256, features: 48, width: 96, depth: 2}
  classifier_epochs: 2
steps: 2000
out: runs/wav2vec2
