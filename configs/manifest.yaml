data: {corpus: manifest}
model: {flow: whisper}
