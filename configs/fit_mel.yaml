# The bundled `mel` flow.
data: {corpus: speechocean762, split: train}
model:
  design: {hidden: 128, features: 32, width: 96, depth: 3}
steps: 3000
out: runs/mel
