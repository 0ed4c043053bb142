"""Self-contained HTML pages for a run and for one recording."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from datamodules import audio
from datamodules.records import InputError
from lsf.core.method import Method
from lsf.evaluation.columns import codes, numbers
from lsf.evaluation.curves import signal_names
from lsf.report.run_tables import PAPER_NOTE, chosen_table_one, describe_totals
from lsf.report.views import PhoneView, UtteranceView, data_uri, signals_of
from lsf.runs.folder import RunFolder, listed_clip

if TYPE_CHECKING:
    from lsf.scoring.assessment import Assessment

SHOWN_UTTERANCES = 5  # in each list
MOST_SKIPPED = 200
EXCERPT_SECONDS = 20.0
LABEL_NOTES = {None: "", 0: " Labelled correct.", 1: " Labelled mispronounced."}


def recording_page(assessment: "Assessment", method: Method) -> str:
    recording = assessment.recording
    signals = assessment.raw.signals
    phones = [
        PhoneView(
            phone.phone,
            phone.word,
            phone.start,
            phone.end,
            goodness=phone.score / (400 if phone.mispronounced else 100),
            flagged=phone.mispronounced,
            note=f"/{phone.ipa}/, score {phone.score:.0f}. {phone.verdict}",
            signals=signals_of(signals, i),
        )
        for i, phone in enumerate(assessment)
    ]
    view = UtteranceView(recording.id, assessment.text, 0, recording.seconds, phones)
    view.add_sound(recording.samples, recording.rate, playable=True)
    return _render(
        title=recording.id,
        lead=f"Score {assessment.score:.0f} of 100.",
        times={name: method.signal_times(name) for name in signals},
        lists={"Phones": [view]},
    )


def run_page(
    run: RunFolder, figures: Mapping[str, Figure], metrics: Sequence[str], with_audio: bool
) -> str:
    """Its size does not grow with the run."""
    summary = run.summary()
    skipped = run.skipped()
    excerpts = _Excerpts(run, with_audio)
    return _render(
        title=run.path.absolute().name,
        lead=f"{describe_totals(summary)}. Flow: {summary.flow}; score is {summary.score}."
        f" Scored by lsf {summary.version}.",
        times={name: run.signal_times(name) for name in signal_names(excerpts.signals)},
        lists=excerpts.lists(),
        table=chosen_table_one(summary, metrics),
        paper_note=PAPER_NOTE if summary.paper else "",
        left_out=summary.one_class_phones[:MOST_SKIPPED],
        figures={title: (_png(f), f.get_figwidth() > 8) for title, f in figures.items()},
        skipped=skipped[:MOST_SKIPPED],
        skipped_count=len(skipped),
    )


def _render(lists: Mapping[str, list[UtteranceView]], **content: object) -> str:
    environment = Environment(loader=PackageLoader("lsf.report", ""), autoescape=True)
    template = environment.get_template("page.html")
    return template.render(lists=msgspec.to_builtins(list(lists.items())), **content)


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return data_uri(image.getvalue(), "image/png")


class _Excerpts:
    """The utterances of a run that are worth a look."""

    def __init__(self, run: RunFolder, with_audio: bool) -> None:
        self.scores = run.table()
        self.signals = run.table("signals")
        self.listing = run.listing()
        self.plugged_in = run.summary().plugged_in
        self.with_audio = with_audio
        self.owners, self.names = codes(self.scores, "utterance")
        self.rank = self._percentiles("score")

    def lists(self) -> dict[str, list[UtteranceView]]:
        labels = numbers(self.scores, "label")
        if (labels == 1).any():
            witness = "labels"
            dispute = np.abs((self.rank <= np.nanmean(labels)) - labels)
        else:
            witness = "disp_rel"
            dispute = np.abs(self.rank - self._percentiles(witness))
        return {
            "Lowest-scoring utterances": self._worst(-self.rank),
            f"Most disputed: score against {witness}": self._worst(dispute),
        }

    def _percentiles(self, name: str) -> np.ndarray:
        return (numbers(self.scores, name).argsort().argsort() + 1) / len(self.scores)

    def _worst(self, badness: np.ndarray) -> list[UtteranceView]:
        means = np.bincount(self.owners, np.nan_to_num(badness)) / np.bincount(self.owners)
        return [self._view(owner) for owner in np.argsort(-means)[:SHOWN_UTTERANCES]]

    def _view(self, owner: int) -> UtteranceView:
        """The utterance, or the part of a long one around its lowest score."""
        entry = self.listing[self.names[owner]]
        rows = np.flatnonzero(self.owners == owner)
        starts, ends = (numbers(self.scores.take(rows), name) for name in ("start", "end"))
        centred = starts[self.rank[rows].argmin()] - EXCERPT_SECONDS / 2
        first = max(0, min(float(centred), entry["seconds"] - EXCERPT_SECONDS))
        last = min(first + EXCERPT_SECONDS, entry["seconds"])
        phones = self._phones(rows[(ends >= first) & (starts <= last)])
        view = UtteranceView(entry["utterance"], entry["text"][:2000], first, last, phones)
        with suppress(InputError):  # the corpus has moved; the page says so
            view.add_sound(*audio.load(listed_clip(entry)), playable=self.with_audio)
        return view

    def _phones(self, rows: np.ndarray) -> list[PhoneView]:
        own = self.signals.take(rows)
        signals = {name: numbers(own, name) for name in signal_names(own)}
        phones = []
        for i, row in enumerate(self.scores.take(rows).to_pylist()):
            share = float(self.rank[rows[i]])
            others = "".join(f", {name} {row[name]:.3g}" for name in self.plugged_in)
            note = f"score {row['score']:.3g}, percentile {100 * share:.0f}{others}."
            phones.append(
                PhoneView(
                    row["phone"],
                    row["word"],
                    row["start"],
                    row["end"],
                    goodness=min(4 * share, 1),
                    flagged=row["label"] == 1,
                    note=note + LABEL_NOTES[row["label"]],
                    signals=signals_of(signals, i),
                )
            )
        return phones
