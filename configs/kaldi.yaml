data: {corpus: kaldi}
model: {flow: whisper}
