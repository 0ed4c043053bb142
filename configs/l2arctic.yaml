data: {corpus: l2arctic, split: test}
model: {flow: whisper}
