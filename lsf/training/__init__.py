"""Training a phone-conditioned flow: `lsf fit`."""
