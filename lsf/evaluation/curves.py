"""Signals over flow time, summarised by label."""

from collections.abc import Sequence

import numpy as np

CLASSES = {"correct": 0, "mispronounced": 1}


def step_times(times: Sequence[float]) -> np.ndarray:
    """The middle of each step, where its signals are drawn."""
    return np.convolve(times, [0.5, 0.5], "valid")


def by_class(labels: np.ndarray) -> dict[str, np.ndarray]:
    """The rows of each class that has any."""
    rows = {name: labels == label for name, label in CLASSES.items()} | {"unlabelled": np.isnan(labels)}
    return {name: np.flatnonzero(chosen) for name, chosen in rows.items() if chosen.any()}
