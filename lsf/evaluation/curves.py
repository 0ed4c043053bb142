"""Signals over flow time, summarised by label."""

import numpy as np
import pyarrow as pa


def by_class(labels: np.ndarray) -> dict[str, np.ndarray]:
    """The rows of each class that has any."""
    rows = {"correct": labels == 0, "mispronounced": labels == 1, "unlabelled": np.isnan(labels)}
    return {name: np.flatnonzero(chosen) for name, chosen in rows.items() if chosen.any()}


def signal_names(signals: pa.Table) -> list[str]:
    return [name for name in signals.column_names if name not in ("utterance", "index")]
