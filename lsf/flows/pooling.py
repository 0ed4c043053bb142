"""Borrowing evidence from a phone's word and recording, because errors come together."""

import numpy as np

from datamodules.records import Recording

# Beside the phone's own weight of 1; chosen on validation speakers.
WORD_WEIGHT = 0.5
RECORDING_WEIGHT = 1.0


def pool(scores: np.ndarray, recording: Recording) -> np.ndarray:
    """A weighted mean of each phone's own score, its word's mean and the recording's."""
    lengths = [len(phones) for phones in recording.words]
    word = np.repeat(range(len(lengths)), lengths)
    word_means = np.bincount(word, scores) / lengths
    total = scores + WORD_WEIGHT * word_means[word] + RECORDING_WEIGHT * scores.mean()
    return total / (1 + WORD_WEIGHT + RECORDING_WEIGHT)
