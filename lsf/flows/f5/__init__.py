"""The models of the f5-tts package: F5-TTS on the tuned DiT, and any backbone as it comes."""
