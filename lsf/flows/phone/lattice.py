"""What else a phone could have been, from one pair of CTC lattices (Cao et al., 2026).

What precedes and follows a place in the labels does not depend on what stands there, so one forward
and one backward lattice serve every place. Log probabilities are (frames, phones + 1), blank last.
"""

from typing import NamedTuple

import numpy as np

from datamodules.compiling import compiled

IMPOSSIBLE = -np.inf


class Lattice(NamedTuple):
    """[t, i]: the log probability that the frames on one side of t spell that side of place i."""

    on_label: np.ndarray  # with a label next to t
    on_blank: np.ndarray
    nearest: np.ndarray  # [i]: the label on that side of place i, or a negative number

    def places(self, which: slice) -> "Lattice":
        return Lattice(*(np.ascontiguousarray(table[..., which]) for table in self))


class Alternatives(NamedTuple):
    """The log probability of the labels with one change."""

    replaced: np.ndarray  # (labels, phones): with each phone in each slot
    deleted: np.ndarray  # (labels,)
    inserted: np.ndarray  # (labels + 1, phones): with each phone added at each place


def lattices(log_probs: np.ndarray, labels: np.ndarray) -> tuple[Lattice, Lattice]:
    """Before and after each of the places that lie between the labels and at their ends."""
    before = Lattice(*_prefixes(log_probs, labels), np.append(-1, labels))
    reverse = _prefixes(log_probs[::-1].copy(), labels[::-1].copy())
    on_label, on_blank = (table[::-1, ::-1].copy() for table in reverse)
    return before, Lattice(on_label, on_blank, np.append(labels, -2))


def alternatives(log_probs: np.ndarray, labels: np.ndarray) -> Alternatives:
    before, after = lattices(log_probs, labels)
    left = before.places(slice(None, -1))
    right = after.places(slice(1, None))
    repeats = np.where(left.nearest == right.nearest, IMPOSSIBLE, 0)
    deleted = np.logaddexp.reduce(
        np.logaddexp(left.on_blank, left.on_label + repeats) + right.on_label
    )
    deleted[-1] = np.logaddexp(left.on_blank[-1, -1], left.on_label[-1, -1])
    return Alternatives(_filled(log_probs, left, right), deleted, _filled(log_probs, before, after))


@compiled
def _prefixes(log_probs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    on_label = np.full((len(log_probs) + 1, len(labels) + 1), IMPOSSIBLE)
    on_blank = on_label.copy()
    on_blank[0, 0] = 0
    for t, frame in enumerate(log_probs):
        for i in range(len(labels) + 1):
            on_blank[t + 1, i] = np.logaddexp(on_blank[t, i], on_label[t, i]) + frame[-1]
        for i, label in enumerate(labels):
            entering = on_blank[t, i]
            if i == 0 or label != labels[i - 1]:  # a repeated label needs a blank between
                entering = np.logaddexp(entering, on_label[t, i])
            on_label[t + 1, i + 1] = np.logaddexp(on_label[t, i + 1], entering) + frame[label]
    return on_label, on_blank


@compiled
def _filled(log_probs: np.ndarray, before: Lattice, after: Lattice) -> np.ndarray:
    """(places, phones): the log probability with one phone between the two sides."""
    shape = len(before.nearest), log_probs.shape[1] - 1
    inside = np.full(shape, IMPOSSIBLE)
    total = np.full(shape, IMPOSSIBLE)
    for t, frame in enumerate(log_probs):
        for i in range(shape[0]):
            any_entry = np.logaddexp(before.on_blank[t, i], before.on_label[t, i])
            any_exit = np.logaddexp(after.on_blank[t + 1, i], after.on_label[t + 1, i])
            for phone in range(shape[1]):
                entry = before.on_blank[t, i] if phone == before.nearest[i] else any_entry
                leaving = after.on_blank[t + 1, i] if phone == after.nearest[i] else any_exit
                inside[i, phone] = np.logaddexp(inside[i, phone], entry) + frame[phone]
                total[i, phone] = np.logaddexp(total[i, phone], inside[i, phone] + leaving)
    return total
