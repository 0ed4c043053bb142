# The bundled `mel` flow. Its model card names the speech for --native.
data: {corpus: speechocean762, split: train}
model:
  design: {hidden: 128, context: 5, features: 32, width: 96, depth: 3}
  classifier_epochs: 2
steps: 2000
out: runs/mel
