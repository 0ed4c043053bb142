"""F5-TTS's diffusion transformer, tuned: packed rows, attention and products. Knows no speech."""
