data: {corpus: folder}
model: {flow: whisper}
