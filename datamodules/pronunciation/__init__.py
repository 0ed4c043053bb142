"""From text to words to phones."""
