"""Self-contained HTML pages for a run and for one recording."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from datamodules import audio
from datamodules.files import atomically
from datamodules.records import Clip, InputError
from datamodules.tables import read_table
from lsf.evaluation.curves import step_times
from lsf.evaluation.rows import codes, numbers
from lsf.evaluation.run_folder import RunFolder
from lsf.evaluation.summary import describe_totals, table_one
from lsf.report.figures import run_figures
from lsf.report.views import data_uri, view

if TYPE_CHECKING:
    from lsf.assessment import Assessment

SHOWN, MOST_SKIPPED, EXCERPT = 5, 200, 20.0  # utterances in each list; rows; seconds of a long recording


def _write(path: Path, times: Sequence[float], **content: Any) -> None:
    template = Environment(loader=PackageLoader("lsf.report", ""), autoescape=True).get_template("page.html")
    with atomically(path) as scratch:
        scratch.write_text(template.render(times=step_times(times).tolist(), **content), "utf-8")


def write_recording_page(assessment: "Assessment", times: Sequence[float], path: Path) -> None:
    recording = assessment.recording
    phones = [
        {"phone": p.phone, "word": p.word, "start": p.start, "end": p.end}
        | {"goodness": p.score / (400 if p.mispronounced else 100)}
        | {"flagged": p.mispronounced, "note": f"/{p.ipa}/, score {p.score:.0f}. {p.verdict}"}
        for p in assessment
    ]
    sound, span = (recording.samples, recording.rate), (0, recording.seconds)
    shown = view(recording.id, assessment.text, phones, assessment.raw.signals, span, sound, playable=True)
    _write(path, times, title=recording.id, lead=f"Score {assessment.score:.0f} of 100.", lists={"Phones": [shown]})


def write_run_page(run: RunFolder, path: Path, with_audio: bool = False) -> dict[str, Figure]:
    """Returns the figures. The page's size does not grow with the run."""
    summary, scores, signals = run.summary(), run.table(), run.table("signals")
    figures = run_figures(summary, scores, signals)
    listing = {row["utterance"]: row for row in run.table("utterances").to_pylist()}
    utterance, names = codes(scores, "utterance")
    rank, labels = _percentile(scores, "score"), numbers(scores, "label")

    def top(badness: np.ndarray) -> list[dict[str, Any]]:
        means = np.bincount(utterance, np.nan_to_num(badness)) / np.bincount(utterance)
        chosen = [(names[i], np.flatnonzero(utterance == i)) for i in np.argsort(-means)[:SHOWN]]
        return [_excerpt(listing[name], rows, scores, signals, rank, with_audio) for name, rows in chosen]

    lists = {"Lowest-scoring utterances": top(-rank)}
    if (labels == 1).any():
        flagged = rank <= np.nanmean(labels)
        lists["Most disputed: score against labels"] = top(np.abs(flagged - labels))
    else:
        lists["Most disputed: score against disp_rel"] = top(np.abs(rank - _percentile(scores, "disp_rel")))
    skipped = [row.cells for row in read_table(run.path / "skipped.csv", ("utterance", "reason"), {})]
    _write(
        path,
        summary["times"],
        title=run.path.absolute().name,
        lead=f"{describe_totals(summary)}. Flow: {summary['flow']}; score is {summary['score']}.",
        table=table_one(summary),
        left_out=summary["one_class_phones"][:MOST_SKIPPED],
        figures={title: (_png(figure), figure.get_figwidth() > 8) for title, figure in figures.items()},
        lists=lists,
        skipped=skipped[:MOST_SKIPPED],
        skipped_count=len(skipped),
    )
    return figures


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return data_uri(image.getvalue(), "image/png")


def _percentile(scores: pa.Table, name: str) -> np.ndarray:
    return (numbers(scores, name).argsort().argsort() + 1) / len(scores)


def _excerpt(
    entry: dict[str, Any], rows: np.ndarray, scores: pa.Table, signals: pa.Table, rank: np.ndarray, playable: bool
) -> dict[str, Any]:
    """The utterance, or the part of a long one around its lowest score."""
    starts, ends = (numbers(scores.take(rows), name) for name in ("start", "end"))
    first = max(0, min(starts[rank[rows].argmin()] - EXCERPT / 2, entry["seconds"] - EXCERPT))
    span = first, min(first + EXCERPT, entry["seconds"])
    rows = rows[(ends >= span[0]) & (starts <= span[1])]
    labelled = {None: "", 0: " Labelled correct.", 1: " Labelled mispronounced."}
    phones = [
        {name: row[name] for name in ("phone", "word", "start", "end")}
        | {"goodness": min(4 * share, 1), "flagged": row["label"] == 1}
        | {"note": f"score {row['score']:.3g}, percentile {100 * share:.0f}.{labelled[row['label']]}"}
        for row, share in zip(scores.take(rows).to_pylist(), rank[rows])
    ]
    own = signals.take(rows).drop_columns(["utterance", "index"])
    try:
        sound = audio.load(Clip(Path(entry["path"]), entry["start"], entry["end"], entry["channel"]))
    except InputError:
        sound = None  # the corpus has moved; the page says so
    curves = {name: numbers(own, name) for name in own.column_names}
    return view(entry["utterance"], entry["text"][:2000], phones, curves, span, sound, playable)
