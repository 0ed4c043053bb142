"""AUROC from ranks, so that no score is squashed. Label 1 is mispronounced and should score lower."""

from typing import Any

import numpy as np

Z95 = 1.959964


def auroc(wrong: np.ndarray, right: np.ndarray) -> float:
    """The chance that a mispronounced segment scores below a correct one; a tie counts half."""
    return float(wins(np.sort(wrong), np.sort(right)).sum() / (len(wrong) * len(right)))


def wins(wrong: np.ndarray, sorted_right: np.ndarray) -> np.ndarray:
    """How many correct segments score above each mispronounced one."""
    return (
        len(sorted_right) - (sorted_right.searchsorted(wrong, "left") + sorted_right.searchsorted(wrong, "right")) / 2
    )


def variance(area: float, wrong: int, right: int) -> float:
    """Hanley and McNeil (1982), with mispronounced segments as the abnormal class."""
    q1, q2 = area / (2 - area), 2 * area**2 / (1 + area)
    return max(area * (1 - area) + (wrong - 1) * (q1 - area**2) + (right - 1) * (q2 - area**2), 0) / (wrong * right)


def members(groups: np.ndarray) -> dict[Any, np.ndarray]:
    """The positions of each distinct value."""
    order = groups.argsort(kind="stable")
    names, starts = np.unique(groups[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts[1:])))


def evaluate(scores: np.ndarray, labels: np.ndarray, phones: np.ndarray | dict[Any, np.ndarray]) -> dict[str, Any]:
    """Pooled AUROC and the plain mean over phones, each with the half-width of its 95% interval.

    Labels other than 0 and 1 are unknown. An AUROC is None without both classes.
    """
    finite = np.isfinite(scores)
    wrong, right = finite & (labels == 1), finite & (labels == 0)

    def measure(index: np.ndarray | slice) -> dict[str, Any]:
        a, b = scores[index][wrong[index]], scores[index][right[index]]
        area = auroc(a, b) if len(a) and len(b) else None
        half = None if area is None else Z95 * variance(area, len(a), len(b)) ** 0.5
        return {"auroc": area, "ci95": half, "mispronounced": len(a), "correct": len(b)}

    pooled = measure(slice(None))
    per_phone = {p: measure(i) for p, i in (phones if isinstance(phones, dict) else members(phones)).items()}
    both = [entry for entry in per_phone.values() if entry["auroc"] is not None]
    return {
        "auroc_macro": float(np.mean([entry["auroc"] for entry in both])) if both else None,
        "auroc_macro_ci95": float(np.linalg.norm([entry["ci95"] for entry in both])) / len(both) if both else None,
        "auroc_pooled": pooled["auroc"],
        "auroc_pooled_ci95": pooled["ci95"],
        "mispronounced": pooled["mispronounced"],
        "correct": pooled["correct"],
        "not_finite": int((~finite).sum()),
        "phones": per_phone,
    }


def roc_curve(scores: np.ndarray, labels: np.ndarray, points: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """False-alarm and detection rates when segments at or below a threshold are flagged."""
    right, wrong = (np.sort(scores[np.isfinite(scores) & (labels == label)]) for label in (0, 1))
    levels = np.linspace(0, 1, points // 2)
    thresholds = np.sort(np.concatenate([[-np.inf], np.quantile(right, levels), np.quantile(wrong, levels)]))
    return right.searchsorted(thresholds, "right") / len(right), wrong.searchsorted(thresholds, "right") / len(wrong)
