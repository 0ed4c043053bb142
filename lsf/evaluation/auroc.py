"""Detection measured from ranks, so that no score is squashed. Errors should score lower."""

import numpy as np

Z95 = 1.959964
RECALL = 0.95


def auroc(wrong: np.ndarray, right: np.ndarray) -> float:
    """The chance that a mispronounced segment scores below a correct one; a tie counts half."""
    return float(wins(np.sort(wrong), np.sort(right)).sum() / (len(wrong) * len(right)))


def wins(wrong: np.ndarray, sorted_right: np.ndarray) -> np.ndarray:
    """How many correct segments score above each mispronounced one."""
    below = sorted_right.searchsorted(wrong, "left")
    not_above = sorted_right.searchsorted(wrong, "right")
    return len(sorted_right) - (below + not_above) / 2


def variance(area: float, wrong: int, right: int) -> float:
    """Hanley and McNeil (1982), with mispronounced segments as the abnormal class."""
    q1 = area / (2 - area)
    q2 = 2 * area**2 / (1 + area)
    spread = area * (1 - area) + (wrong - 1) * (q1 - area**2) + (right - 1) * (q2 - area**2)
    return max(spread, 0) / (wrong * right)


def score_interval(area: float, wrong: int, right: int) -> tuple[float, float]:
    """The true AUROCs within 1.96 of their own standard errors of `area` (Newcombe, 2006).

    Unlike the area plus or minus its error, this stays wide for a perfect score on few errors.
    """
    true = np.linspace(0, 1, 1001)
    others = (wrong + right) / 2 - 1
    spread = true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true)))
    inside = [area, *true[(true - area) ** 2 <= Z95**2 * spread / (wrong * right)].tolist()]
    return round(min(inside), 3), round(max(inside), 3)


def average_precision(found: np.ndarray, false: np.ndarray) -> np.ndarray:
    """AUPR, from the errors and the correct segments that are flagged at each rising threshold."""
    precision = found / (found + false).clip(min=1e-30)
    return (np.diff(found, prepend=0) * precision).sum(-1) / found[..., -1]


def false_positive_rate(found: np.ndarray, false: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The share of all `right` segments flagged at the first threshold with 95% recall."""
    enough = (found >= RECALL * found[..., -1:] - 1e-9).argmax(-1)
    return np.take_along_axis(false, enough[..., None], -1)[..., 0] / right


def group_aurocs(scores: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The AUROC within each of the groups numbered from 0; NaN where one lacks a class."""
    count = groups.max() + 1
    _, ranks = np.unique(scores, return_inverse=True)
    keys = groups.astype(np.int64) * len(scores) + ranks  # a group's keys lie together
    wrong, right = (np.isfinite(scores) & (labels == label) for label in (1, 0))
    rights = np.bincount(groups[right], minlength=count)
    in_later_groups = rights.sum() - rights.cumsum()
    own_wins = wins(keys[wrong], np.sort(keys[right])) - in_later_groups[groups[wrong]]
    pairs = rights * np.bincount(groups[wrong], minlength=count)
    with np.errstate(invalid="ignore"):
        return np.bincount(groups[wrong], own_wins, count) / pairs


def members(groups: np.ndarray) -> dict[int, np.ndarray]:
    """The positions of each distinct value."""
    order = groups.argsort(kind="stable")
    names, starts = np.unique(groups[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts[1:])))


def by_label(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The finite scores of mispronounced and of correct segments, each in rising order."""
    finite = np.isfinite(scores)
    return np.sort(scores[finite & (labels == 1)]), np.sort(scores[finite & (labels == 0)])


def roc_curve(
    scores: np.ndarray, labels: np.ndarray, points: int = 200
) -> tuple[np.ndarray, np.ndarray]:
    """False-alarm and detection rates when segments at or below a threshold are flagged."""
    wrong, right = by_label(scores, labels)
    levels = np.linspace(0, 1, points // 2)
    thresholds = np.sort([-np.inf, *np.quantile(right, levels), *np.quantile(wrong, levels)])
    false_alarms = right.searchsorted(thresholds, "right") / len(right)
    return false_alarms, wrong.searchsorted(thresholds, "right") / len(wrong)
