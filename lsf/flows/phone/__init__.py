"""Small flows conditioned on frame-aligned phones, as trained by `lsf fit`."""
