"""Each metric's accuracy on a table of scores. A figure is None without both classes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lsf.evaluation import auroc
from lsf.evaluation.columns import codes, metric_names, numbers

FIGURES = ("auroc_macro", "auroc_pooled", "auroc_within", "aupr", "fpr95")


@dataclass(frozen=True)
class Area:
    auroc: float | None
    ci95: float | None  # the interval's half-width
    mispronounced: int
    correct: int

    @classmethod
    def between(cls, wrong: np.ndarray, right: np.ndarray) -> "Area":
        if not (len(wrong) and len(right)):
            return cls(None, None, len(wrong), len(right))
        area = auroc.auroc(wrong, right)
        half_width = auroc.Z95 * auroc.variance(area, len(wrong), len(right)) ** 0.5
        return cls(area, half_width, len(wrong), len(right))


@dataclass
class Accuracy:
    auroc_pooled: float | None
    auroc_pooled_ci95: float | None
    mispronounced: int
    correct: int
    not_finite: int
    phones: dict[str, Area]
    auroc_macro: float | None = None  # the plain mean over phones
    auroc_macro_ci95: float | None = None
    auroc_within: float | None = None  # the plain mean over recordings
    aupr: float | None = None
    fpr95: float | None = None

    @property
    def one_class_phones(self) -> list[str]:
        return [phone for phone, area in self.phones.items() if area.auroc is None]

    def figures(self) -> dict[str, float]:
        return {name: value for name in FIGURES if (value := getattr(self, name)) is not None}


def evaluate(table: pa.Table) -> dict[str, Accuracy]:
    """By metric. Labels other than 0 and 1 are unknown."""
    if not len(table):
        return {}
    labels = numbers(table, "label")
    recordings, _ = codes(table, "utterance")
    phone_codes, names = codes(table, "phone")
    phones = dict(sorted((names[code], rows) for code, rows in auroc.members(phone_codes).items()))
    return {
        name: _accuracy(numbers(table, name), labels, phones, recordings)
        for name in metric_names(table)
    }


def _accuracy(
    scores: np.ndarray, labels: np.ndarray, phones: dict[str, np.ndarray], recordings: np.ndarray
) -> Accuracy:
    wrong, right = auroc.by_label(scores, labels)
    pooled = Area.between(wrong, right)
    per_phone = {
        phone: Area.between(*auroc.by_label(scores[rows], labels[rows]))
        for phone, rows in phones.items()
    }
    not_finite = int((~np.isfinite(scores)).sum())
    result = Accuracy(pooled.auroc, pooled.ci95, len(wrong), len(right), not_finite, per_phone)
    if pooled.auroc is None:
        return result

    if usable := [(area.auroc, area.ci95) for area in per_phone.values() if area.auroc is not None]:
        areas, half_widths = np.array(usable).T
        result.auroc_macro = float(areas.mean())
        result.auroc_macro_ci95 = float(np.linalg.norm(half_widths)) / len(usable)
    within = auroc.group_aurocs(scores, labels, recordings)
    if np.isfinite(within).any():
        result.auroc_within = float(np.nanmean(within))
    found = wrong.searchsorted(wrong, "right")
    false = right.searchsorted(wrong, "right")
    result.aupr = float(auroc.average_precision(found, false))
    result.fpr95 = float(auroc.false_positive_rate(found, false, np.array(len(right))))
    return result
