"""The page for a run, which opens offline."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure

from lsf.evaluation.accuracy import Accuracy
from lsf.evaluation.auroc import roc_curve, score_interval
from lsf.evaluation.columns import numbers
from lsf.report.excerpts import Excerpts
from lsf.report.glossary import FIGURE_MEANINGS, explain
from lsf.report.run_tables import PAPER_NOTE, describe_totals
from lsf.report.views import data_uri, render
from lsf.runs.folder import RunFolder

MOST_LISTED = 200
MOST_PHONES = 60
DRAWN_BY_THE_PAGE = ("ROC curves", "AUROC per phone")


@dataclass(frozen=True)
class PhoneArea:
    phone: str
    errors: int
    auroc: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class MetricView:
    name: str
    meaning: str
    figures: dict[str, float]
    half_widths: dict[str, float | None]
    paper: float | None
    roc: list[list[float]]
    phones: list[PhoneArea]


def run_page(
    run: RunFolder, figures: Mapping[str, Figure], metrics: Sequence[str], with_audio: bool
) -> str:
    summary = run.summary()
    skipped = run.skipped()
    excerpts = Excerpts(run, with_audio)
    paper = summary.paper or {}
    views = [
        _metric(name, summary.metrics[name], excerpts.scores, paper.get(name))
        for name in metrics or summary.metrics
        if summary.metrics[name].auroc_pooled is not None
    ]
    lists = excerpts.lists()
    data = {
        "metrics": views,
        "first": metrics[0] if metrics else "score",
        "lists": lists,
        "pluggedIn": summary.plugged_in,
        "utterances": excerpts.utterances(),
        "segments": excerpts.segments(),
        "media": excerpts.media(lists),
        "times": excerpts.times(),
    }
    return render(
        "run.html",
        data,
        title=run.path.absolute().name,
        totals=describe_totals(summary),
        summary=summary,
        metrics=views,
        columns=FIGURE_MEANINGS,
        best=_best(views),
        paper_note=PAPER_NOTE if paper else "",
        left_out=summary.one_class_phones[:MOST_LISTED],
        figures={title: _png(f) for title, f in figures.items() if title not in DRAWN_BY_THE_PAGE},
        skipped=skipped[:MOST_LISTED],
        skipped_count=len(skipped),
    )


def _metric(name: str, accuracy: Accuracy, scores: pa.Table, paper: float | None) -> MetricView:
    curve = roc_curve(numbers(scores, name), numbers(scores, "label"))
    phones = [
        PhoneArea(
            phone, a.mispronounced, a.auroc, score_interval(a.auroc, a.mispronounced, a.correct)
        )
        for phone, a in accuracy.phones.items()
        if a.auroc is not None
    ]
    half_widths = {
        "auroc_macro": accuracy.auroc_macro_ci95,
        "auroc_pooled": accuracy.auroc_pooled_ci95,
    }
    commonest = sorted(phones, key=lambda area: -area.errors)[:MOST_PHONES]
    roc = np.round(curve, 4).T.tolist()
    return MetricView(name, explain(name), accuracy.figures(), half_widths, paper, roc, commonest)


def _best(metrics: Sequence[MetricView]) -> dict[str, float]:
    found = {
        name: [m.figures[name] for m in metrics if name in m.figures] for name in FIGURE_MEANINGS
    }
    return {name: (min if name == "fpr95" else max)(own) for name, own in found.items() if own}


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return data_uri(image.getvalue(), "image/png")
