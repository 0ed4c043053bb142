"""Borrowing evidence from the rest of a recording, because errors come together."""

import numpy as np

from datamodules.records import Recording

WEIGHT = 1.0


def pool(scores: np.ndarray, recording: Recording) -> np.ndarray:
    """Each phone's score plus the mean score of the recording."""
    return scores + WEIGHT * scores.mean()
