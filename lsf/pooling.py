"""Borrowing evidence from a phone's word and recording, because errors come together."""

import numpy as np

from datamodules.records import Recording

WORD, RECORDING = 0.5, 1.0  # weights, chosen on validation speakers


def pool(scores: np.ndarray, recording: Recording) -> np.ndarray:
    """A weighted mean of each phone's own score, its word's mean and the recording's."""
    word = np.repeat(range(len(recording.words)), [len(phones) for phones in recording.words])
    word_means = np.bincount(word, scores) / np.bincount(word)
    return (scores + WORD * word_means[word] + RECORDING * scores.mean()) / (1 + WORD + RECORDING)
