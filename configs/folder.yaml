data: {corpus: folder}
model: {flow: wav2vec2}
