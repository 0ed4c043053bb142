"""Pairing two sequences of symbols by edit distance, in linear time."""

from collections.abc import Sequence

import kaldialign

GAP = "*"
MATCHED_AT_ONCE = 1000  # symbols; edit distance is quadratic


def match_up(expected: Sequence[str], found: Sequence[str]) -> list[int | None]:
    """For each expected symbol, the position in `found` that it is paired with, if any."""
    matches: list[int | None] = []
    position = 0
    while len(matches) < len(expected):
        done = len(matches)
        is_last = len(expected) - done <= MATCHED_AT_ONCE
        wanted = expected[done : done + MATCHED_AT_ONCE]
        offered = found[position:] if is_last else found[position : position + MATCHED_AT_ONCE]
        for ours, theirs in kaldialign.align(wanted, offered, GAP):
            if ours != GAP:
                matches.append(None if theirs == GAP else position)
            position += theirs != GAP
            if not is_last and len(matches) == done + MATCHED_AT_ONCE // 2:
                break
    return matches
