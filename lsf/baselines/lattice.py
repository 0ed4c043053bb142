"""Segmentation-free GOP (Cao et al., 2026) for all phones, from one pair of CTC lattices.

GOP(i) = log P(L) - log Σ P(left, w, right), where w is one phone (S), one or none (SD), or any
string (SDI). What precedes and follows slot i does not depend on w, so the forward and the
backward lattice serve every slot.
"""

from typing import NamedTuple

import numpy as np

NEVER = -np.inf


class Lattice(NamedTuple):
    """[t, i]: the log probability that the frames on one side of t spell that side of slot i."""

    on_label: np.ndarray  # with a label next to t
    on_blank: np.ndarray

    def joining(self, t: int, differs: np.ndarray) -> np.ndarray:
        """(slots, phones). A phone can follow its own label only across a blank."""
        return np.logaddexp(self.on_blank[t, :, None], self.on_label[t, :, None] + differs)


def allowed(condition: np.ndarray) -> np.ndarray:
    return np.where(condition, 0, NEVER)


def prefixes(log_probs: np.ndarray, labels: np.ndarray) -> Lattice:
    on_label, on_blank = np.full((2, len(log_probs) + 1, len(labels) + 1), NEVER)
    on_blank[0, 0] = 0
    differs = allowed(labels != np.append(-1, labels[:-1]))
    for t, frame in enumerate(log_probs):
        entering = np.logaddexp(on_blank[t, :-1], on_label[t, :-1] + differs)
        on_label[t + 1, 1:] = np.logaddexp(on_label[t, 1:], entering) + frame[labels]
        on_blank[t + 1] = np.logaddexp(on_blank[t], on_label[t]) + frame[-1]
    return Lattice(on_label[:, :-1], on_blank[:, :-1])


def gop_ctc(log_probs: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """`log_probs` is (frames, phones + 1), with the blank last."""
    log_probs = log_probs.astype(np.float64)
    before = prefixes(log_probs, labels)
    after = Lattice(*(table[::-1, ::-1] for table in prefixes(log_probs[::-1], labels[::-1])))
    left = np.append(-1, labels[:-1])
    right = np.append(labels[1:], -2)

    substituted = _substitutions(log_probs, left, right, before, after)
    expected = substituted[np.arange(len(labels)), labels]
    one_phone = np.logaddexp.reduce(substituted, 1)
    entering = np.logaddexp(before.on_blank, before.on_label + allowed(left != right))
    deleted = np.logaddexp.reduce(entering + after.on_label)
    deleted[-1] = np.logaddexp(before.on_blank[-1, -1], before.on_label[-1, -1])
    any_string = _any_string(log_probs, left, right, before.on_label.copy(), after.on_label.copy())
    with np.errstate(invalid="ignore"):  # NaN when there are too few frames to spell the labels
        return {
            "s": expected - one_phone,
            "sd": expected - np.logaddexp(one_phone, deleted),
            "sdi": expected - any_string,
        }


def _substitutions(
    log_probs: np.ndarray, left: np.ndarray, right: np.ndarray, before: Lattice, after: Lattice
) -> np.ndarray:
    """(slots, phones): the log probability of the labels with each phone in each slot."""
    phones = np.arange(log_probs.shape[1] - 1)
    not_left = allowed(left[:, None] != phones)
    not_right = allowed(right[:, None] != phones)
    inside, total = np.full((2, len(left), len(phones)), NEVER)
    for t, frame in enumerate(log_probs):
        inside = np.logaddexp(inside, before.joining(t, not_left)) + frame[:-1]
        total = np.logaddexp(total, inside + after.joining(t + 1, not_right))
    return total


def _any_string(
    log_probs: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
) -> np.ndarray:
    """Frames between the neighbours are free, but begin unlike `left` and end unlike `right`."""
    before[0, 0] = after[-1, -1] = 0
    p_left, p_right = (np.exp(log_probs[:, side]) * (side >= 0) for side in (left, right))
    differ = left != right

    def log_rest(p: np.ndarray) -> np.ndarray:
        return np.log((1 - p).clip(min=1e-300))

    adjacent = before + after + allowed(differ)
    one_between = before[:-1] + log_rest(p_left + differ * p_right) + after[1:]
    opened = np.logaddexp.accumulate(before[:-1] + log_rest(p_left))
    more_between = opened[:-1] + log_rest(p_right[1:]) + after[2:]
    return np.logaddexp.reduce(np.concatenate([adjacent, one_between, more_between]))
