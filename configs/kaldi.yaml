data: {corpus: kaldi}
model: {flow: wav2vec2}
