# The bundled `mel` flow.
data: {corpus: speechocean762, split: train}
model:
  design: {hidden: 64, width: 128, depth: 3}
steps: 2500
out: runs/mel
