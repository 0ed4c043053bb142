"""Several sets of scores, side by side on the segments that all of them have."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import spearmanr

from datamodules.records import InputError
from lsf.evaluation.bootstrap import Bootstrap
from lsf.evaluation.columns import codes, metric_names, numbers


class Source(NamedTuple):
    name: str
    table: pa.Table
    is_run: bool


class Estimate(NamedTuple):
    value: float | None
    interval: list[float] | None


@dataclass
class ComparedMetric:
    source: str
    metric: str
    figures: dict[str, Estimate]
    against: str | None = None  # a metric of the first source
    spearman: float | None = None
    differences: dict[str, Estimate] = field(default_factory=dict)  # this one less that one


@dataclass(frozen=True)
class Comparison:
    segments: int
    speakers: int
    mispronounced: int
    rows: list[ComparedMetric]


def compare(
    sources: Sequence[Source], metrics: Sequence[str] = (), against: str | None = None
) -> Comparison:
    """Each column is paired with a metric of the first source.

    That is `against` if given. Otherwise it is another source's namesake, or else the first of
    `metrics`, or else `score`.
    """
    tables = _common(sources)
    first = metric_names(tables[0])
    everywhere = {name for table in tables for name in metric_names(table)}
    if unknown := (set(metrics) - everywhere) | ({against or first[0]} - set(first)):
        raise InputError(f"found no metric {min(unknown)!r}; the first has {', '.join(first)}")
    usual = against or next(name for name in (*metrics, "score", *first) if name in first)
    labels = _labels(tables)
    speakers = _codes(tables, "speaker", otherwise=codes(tables[0], "utterance")[0])
    phones = _codes(tables, "phone", otherwise=np.zeros(len(labels), int))
    judge = _Judge(Bootstrap(labels, phones, speakers, codes(tables[0], "utterance")[0]))

    rows = []
    for source, table in zip(sources, tables):
        for name in _shown(source, metrics):
            scores = numbers(table, name)
            row = ComparedMetric(source.name, name, judge.estimates(judge.figures(scores)))
            is_first = table is tables[0]
            reference = name if name in first and not is_first and not against else usual
            if reference != name or not is_first:
                row.against = reference
                row.spearman, row.differences = judge.pair(scores, numbers(tables[0], reference))
            rows.append(row)
    return Comparison(len(labels), len(np.unique(speakers)), int((labels == 1).sum()), rows)


class _Judge:
    def __init__(self, bootstrap: Bootstrap) -> None:
        self.bootstrap = bootstrap
        self.known: dict[int, dict[str, np.ndarray]] = {}

    def figures(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        key = hash(scores.tobytes())
        if key not in self.known:
            self.known[key] = self.bootstrap.figures(scores)
        return self.known[key]

    def estimates(self, figures: dict[str, np.ndarray]) -> dict[str, Estimate]:
        return {
            name: Estimate(float(values[0]), self.bootstrap.interval(values))
            if np.isfinite(values[0])
            else Estimate(None, None)
            for name, values in figures.items()
        }

    def pair(
        self, scores: np.ndarray, reference: np.ndarray
    ) -> tuple[float | None, dict[str, Estimate]]:
        """The rank correlation and the differences, where both have a score."""
        both = np.isfinite(scores) & np.isfinite(reference)
        ours = self.figures(np.where(both, scores, np.nan))
        theirs = self.figures(np.where(both, reference, np.nan))
        varies = both.any() and np.ptp(scores[both]) > 0 and np.ptp(reference[both]) > 0
        correlation = float(spearmanr(scores[both], reference[both]).statistic) if varies else None
        return correlation, self.estimates({name: ours[name] - theirs[name] for name in ours})


def _shown(source: Source, metrics: Sequence[str]) -> list[str]:
    """A file that has none of the metrics asked for is there for its own."""
    own = metric_names(source.table)
    asked = [name for name in metrics or own if name in own]
    return asked or ([] if source.is_run else own)


def _labels(tables: Sequence[pa.Table]) -> np.ndarray:
    for table in tables:
        if "label" in table.column_names and np.isfinite(numbers(table, "label")).any():
            return numbers(table, "label")
    return np.full(len(tables[0]), np.nan)


def _codes(tables: Sequence[pa.Table], name: str, otherwise: np.ndarray) -> np.ndarray:
    return next((codes(t, name)[0] for t in tables if name in t.column_names), otherwise)


def _common(sources: Sequence[Source]) -> list[pa.Table]:
    """The rows with the same utterance, index and, where it is given, phone."""
    utterances = pc.unique(sources[0].table["utterance"])
    keys = [_keys(source, utterances) for source in sources]
    shared = keys[0]
    for own in keys[1:]:
        shared = shared[np.isin(shared, own, assume_unique=True)]
    tables = []
    for source, own in zip(sources, keys):
        order = own.argsort()
        tables.append(source.table.take(order[own[order].searchsorted(shared)]))
    phones = [table["phone"] for table in tables if "phone" in table.column_names]
    same = np.ones(len(shared), bool)
    for column in phones[1:]:
        same &= pc.equal(column, phones[0]).to_numpy()
    if 2 * same.sum() <= len(shared):
        raise InputError(
            "the sources share few or no segments:"
            " check ids, levels, and that `index` counts phones from 0"
        )
    return [table.filter(same) for table in tables]


def _keys(source: Source, utterances: pa.Array) -> np.ndarray:
    """One integer for each segment, which is negative if its utterance is not among those given."""
    table = source.table
    utterance = pc.index_in(table["utterance"], utterances).fill_null(-1).to_numpy()
    known = (utterance.astype(np.int64) << 32) + table["index"].to_numpy()
    keys = np.where(utterance < 0, -1 - np.arange(len(table)), known)
    if (np.diff(np.sort(keys)) == 0).any():
        raise InputError(f"{source.name}: some utterance has the same index twice")
    return keys
