"""Segmentation-free GOP (Cao et al., 2026).

GOP(i) = log P(L) - log Σ P(left, w, right), where w is one phone (S), one or none (SD), or any
string (SDI).
"""

import numpy as np

from lsf.flows.phone.lattice import IMPOSSIBLE, alternatives, lattices


def gop_ctc(log_probs: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """`log_probs` is (frames, phones + 1), with the blank last."""
    log_probs = log_probs.astype(np.float64)
    changed = alternatives(log_probs, labels)
    expected = changed.replaced[np.arange(len(labels)), labels]
    one_phone = np.logaddexp.reduce(changed.replaced, 1)
    with np.errstate(invalid="ignore"):  # NaN when there are too few frames to spell the labels
        return {
            "s": expected - one_phone,
            "sd": expected - np.logaddexp(one_phone, changed.deleted),
            "sdi": expected - _any_string(log_probs, labels),
        }


def _any_string(log_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Frames between the neighbours are free, but must not repeat either at its edge."""
    forward, backward = lattices(log_probs, labels)
    before, _, left = forward.places(slice(None, -1))
    after, _, right = backward.places(slice(1, None))
    before[0, 0] = 0
    after[-1, -1] = 0
    p_left, p_right = (np.exp(log_probs[:, side]) * (side >= 0) for side in (left, right))
    differ = left != right

    def log_rest(p: np.ndarray) -> np.ndarray:
        return np.log((1 - p).clip(min=1e-300))

    adjacent = before + after + np.where(differ, 0, IMPOSSIBLE)
    one_between = before[:-1] + log_rest(p_left + differ * p_right) + after[1:]
    opened = np.logaddexp.accumulate(before[:-1] + log_rest(p_left))
    more_between = opened[:-1] + log_rest(p_right[1:]) + after[2:]
    return np.logaddexp.reduce(np.concatenate([adjacent, one_between, more_between]))
