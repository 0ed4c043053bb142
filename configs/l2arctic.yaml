data: {corpus: l2arctic, split: test}
model: {flow: wav2vec2}
