"""GOP-GMM on pocketsphinx's acoustic model."""

import numpy as np

from datamodules.alignment.forced import realign
from datamodules.records import Recording


def gop_gmm(recording: Recording) -> np.ndarray:
    """Each phone's log likelihood per frame, less the best active state's; NaN if unaligned."""
    fits = [phone.fit for phone in realign(recording)]
    return np.array(fits or [np.nan] * len(recording.segments))
