"""The content of a run's `summary.json`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from datamodules.records import InputError
from lsf.evaluation.accuracy import Accuracy

RUN_FORMAT = 1
HEADLINE = (
    *("score", "rival", "denoise", "cos_rel", "disp_rel", "ll_rel", "ll", "gop_gmm", "gop_ctc_sf"),
)
BUILT_IN = (
    r"(ll|prior|rad|disp|cos|rdd|alpha|beta|denoise|rival|posterior|combined|grade|lattice|score|gop_.*)"
    r"(_window)?(_rel|_pooled)?"
)


@dataclass(frozen=True)
class Totals:
    utterances: int
    speakers: int
    utterances_scored: int
    skipped: int
    phones: int
    errors: int
    unlabelled: int
    audio_seconds: float


@dataclass(frozen=True)
class Summary:
    format: int
    corpus: str
    totals: Totals
    one_class_phones: list[str]
    metrics: dict[str, Accuracy]
    score: str  # the metric that the `score` column repeats
    flow: str
    precision: str
    times: list[float]
    passes: int
    seconds: float
    segments_per_second: float
    version: str = "0.1.0"  # of lsf; later ones always say
    known_totals: dict[str, int | None] | None = None  # as published for the corpus
    paper: dict[str, float] | None = None  # the paper's macro AUROCs on it

    @property
    def plugged_in(self) -> list[str]:
        """The metrics that come from the user's own code."""
        return [name for name in self.metrics if not re.fullmatch(BUILT_IN, name)]

    @property
    def headline(self) -> list[str]:
        return [name for name in HEADLINE if name in self.metrics] + self.plugged_in

    def check_metrics(self, names: Sequence[str]) -> None:
        if unknown := [name for name in names if name not in self.metrics]:
            raise InputError(f"found no metric {unknown[0]!r}; it has {', '.join(self.metrics)}")
