"""Segmentation-free GOP (Cao et al., 2026) for all phones from one forward and one backward CTC lattice.

GOP(i) = log P(L) - log Σ P(left, w, right), where w is one phone (S), one or none (SD), or any string (SDI).
What precedes and follows slot i does not depend on w, so both lattices serve every slot.
"""

import numpy as np

NEVER = -np.inf


def prefixes(log_probs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[t, i]: the log probability that the first t frames spell i labels, ending on a label and on a blank."""
    on_label, on_blank = np.full((2, len(log_probs) + 1, len(labels) + 1), NEVER)
    on_blank[0, 0] = 0
    differs = np.where(labels != np.append(-1, labels[:-1]), 0, NEVER)
    for t, frame in enumerate(log_probs):
        entering = np.logaddexp(on_blank[t, :-1], on_label[t, :-1] + differs)
        on_label[t + 1, 1:] = np.logaddexp(on_label[t, 1:], entering) + frame[labels]
        on_blank[t + 1] = np.logaddexp(on_blank[t], on_label[t]) + frame[-1]
    return on_label, on_blank


def gop_ctc(log_probs: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """`log_probs` is (frames, phones + 1), with the blank last."""
    log_probs, phones = log_probs.astype(np.float64), np.arange(log_probs.shape[1] - 1)
    label_before, blank_before = (a[:, :-1] for a in prefixes(log_probs, labels))
    label_after, blank_after = (a[::-1, -2::-1] for a in prefixes(log_probs[::-1], labels[::-1]))
    left, right = np.append(-1, labels[:-1]), np.append(labels[1:], -2)
    not_left, not_right = (np.where(side[:, None] != phones, 0, NEVER) for side in (left, right))

    inside, substituted = np.full((2, len(labels), len(phones)), NEVER)
    for t, frame in enumerate(log_probs):
        entering = np.logaddexp(blank_before[t, :, None], label_before[t, :, None] + not_left)
        inside = np.logaddexp(inside, entering) + frame[:-1]
        leaving = np.logaddexp(blank_after[t + 1, :, None], label_after[t + 1, :, None] + not_right)
        substituted = np.logaddexp(substituted, inside + leaving)

    deleted = np.logaddexp.reduce(
        np.logaddexp(blank_before, label_before + np.where(left != right, 0, NEVER)) + label_after
    )
    deleted[-1] = np.logaddexp(blank_before[-1, -1], label_before[-1, -1])
    expected, one_phone = substituted[np.arange(len(labels)), labels], np.logaddexp.reduce(substituted, 1)
    with np.errstate(invalid="ignore"):  # NaN when there are too few frames to spell the labels
        return {
            "s": expected - one_phone,
            "sd": expected - np.logaddexp(one_phone, deleted),
            "sdi": expected - _any_string(log_probs, left, right, label_before.copy(), label_after.copy()),
        }


def _any_string(
    log_probs: np.ndarray, left: np.ndarray, right: np.ndarray, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """The frames between the two neighbours are free, but the first is not `left` and the last is not `right`."""
    before[0, 0] = after[-1, -1] = 0
    p_left, p_right = (np.exp(log_probs[:, side]) * (side >= 0) for side in (left, right))
    differ = left != right

    def log_rest(p: np.ndarray) -> np.ndarray:
        return np.log((1 - p).clip(min=1e-300))

    adjacent = before + after + np.where(differ, 0, NEVER)
    one_between = before[:-1] + log_rest(p_left + differ * p_right) + after[1:]
    opened = np.logaddexp.accumulate(before[:-1] + log_rest(p_left))
    more_between = opened[:-1] + log_rest(p_right[1:]) + after[2:]
    return np.logaddexp.reduce(np.concatenate([adjacent, one_between, more_between]))
