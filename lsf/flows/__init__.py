"""Speech flows: F5-TTS, the bundled `mel` and `wav2vec2`, and folders written by `lsf fit`."""
