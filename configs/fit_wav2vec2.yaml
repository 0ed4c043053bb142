# A flow on wav2vec2. The bundled one was trained by lsf 0.1.0; see its model card.
data: {corpus: speechocean762, split: train}
model:
  design: {encoder: facebook/wav2vec2-base-960h, layers: [6, 10], hidden: 384, width: 96, depth: 2}
  classifier_epochs: 2
  learning_rate: 0.005
steps: 1200
out: runs/wav2vec2
