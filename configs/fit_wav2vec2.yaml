# The bundled `wav2vec2` flow. Its model card says how to make the speech for --native.
data: {corpus: speechocean762, split: train}
model:
  design: {encoder: facebook/wav2vec2-base-960h, layers: [6, 10], hidden: 384, width: 96, depth: 2}
  classifier_epochs: 2
  learning_rate: 0.005
steps: 1200
out: runs/wav2vec2
