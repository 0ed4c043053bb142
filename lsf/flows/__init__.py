"""Speech flows: the interface, F5-TTS and its relatives, and flows conditioned on phones."""
