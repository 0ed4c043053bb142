data: {corpus: manifest}
model: {flow: wav2vec2}
