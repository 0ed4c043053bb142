"""GOP-GMM on pocketsphinx's acoustic model."""

import numpy as np

from datamodules.alignment.forced import align
from datamodules.records import InputError, Recording, Word


def gop_gmm(recording: Recording) -> np.ndarray:
    """Each phone's log likelihood per frame, less the best active state's; NaN if unaligned."""
    words = [
        Word(word[0].word, (tuple(segment.phone for segment in word),)) for word in recording.words
    ]
    try:
        return np.array([phone.fit for phone in align(recording.samples, recording.rate, words)])
    except InputError:
        return np.full(len(recording.segments), np.nan)
