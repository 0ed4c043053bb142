"""From recordings to a score for every segment. The command line and the Python API both come here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.pieces import cut
from datamodules.records import InputError, Recording, Segment
from lsf import rivals
from lsf.core.metrics import metrics, with_relative
from lsf.core.probes import Probes
from lsf.core.signals import signals
from lsf.core.whitening import whiten
from lsf.flows.base import Flow, Sample
from lsf.flows.phone_flow import PhoneFlow, PhoneSample
from lsf.method import Method
from lsf.rows import Packer, Pass, Row

Level = Literal["phone", "word"]
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Scores:
    """One recording's results, with one entry for each segment."""

    segments: list[Segment]
    metrics: Columns
    signals: Columns  # (segments, steps); those without the text are named `*_null`
    heard: list[str] | None

    @classmethod
    def join(cls, pieces: Sequence["Scores"]) -> "Scores":
        return cls(
            [segment for piece in pieces for segment in piece.segments],
            {name: np.concatenate([piece.metrics[name] for piece in pieces]) for name in pieces[0].metrics},
            {name: np.concatenate([piece.signals[name] for piece in pieces]) for name in pieces[0].signals},
            pieces[0].heard and [phone for piece in pieces for phone in piece.heard or ()],
        )


class Scorer:
    """`flow` must be on its device and frozen. `baselines` adds columns, with one value for each phone."""

    def __init__(
        self, flow: Flow, method: Method, baselines: nn.Module | None = None, frames: int | None = None
    ) -> None:
        self.flow, self.method, self.baselines = flow, method, baselines
        self.packer = Packer(flow, frames, gradients=bool(method.probes))

    @torch.no_grad()
    def __call__(self, recordings: Sequence[Recording], level: Level = "phone") -> list[Scores | InputError]:
        """Each recording's scores, or why it has none."""
        pieces: list[list[Scores]] = [[] for _ in recordings]
        failures: dict[int, InputError] = {}
        waiting: list[tuple[int, Sample, Columns]] = []

        def flush() -> None:
            for (owner, _, _), scores in zip(waiting, self._score([entry[1:] for entry in waiting], level)):
                pieces[owner].append(scores)
                if not np.isfinite(scores.metrics["score"] + scores.metrics.get("ll_rel", 0)).all():
                    failures[owner] = InputError("its scores are not finite; try --model.precision fp32")
            waiting.clear()

        for i, recording in enumerate(recordings):
            try:
                for piece in cut(recording, self.flow.longest):
                    waiting.append((i, self.flow.sample(piece), self.baselines(piece) if self.baselines else {}))
                    if sum(len(sample.features) for _, sample, _ in waiting) >= self.packer.frames:
                        flush()
            except InputError as error:
                failures[i] = error
        if waiting:
            flush()
        return [failures.get(i) or Scores.join(own) for i, own in enumerate(pieces)]

    def _score(self, entries: Sequence[tuple[Sample, Columns]], level: Level) -> list[Scores]:
        samples = [sample for sample, _ in entries]
        runs = [_runs(sample.recording, level) for sample in samples]
        found, steps = self._whiten(samples, runs)
        phone_samples = [sample for sample in samples if isinstance(sample, PhoneSample)]
        contrasts, results = rivals.contrast(self.packer, phone_samples, self.method.seed), []
        for (sample, per_phone), own, rows in zip(entries, runs, _slices(list(map(len, runs)))):
            segments, names = sample.recording.segments, None
            if phone_samples:
                contrast, heard = next(contrasts)
                per_phone, names = contrast | per_phone, [" ".join(heard[run]) for run in own]
            columns = {name: values[rows] for name, values in found.items()}
            columns |= {name: np.array([values[run].mean() for run in own]) for name, values in per_phone.items()}
            columns["score"] = columns[self.flow.best_metric]
            units = [_merge(segments[run]) for run in own] if level == "word" else list(segments)
            results.append(Scores(units, columns, {name: values[rows] for name, values in steps.items()}, names))
        return results

    def _whiten(self, samples: Sequence[Sample], runs: Sequence[Sequence[slice]]) -> tuple[Columns, Columns]:
        """Metrics and signals for the segments of all samples, end to end."""
        rows, total = [], sum(map(len, runs))
        for sample, own, first in zip(samples, runs, accumulate([0, *map(len, runs)])):
            spans = torch.tensor([(sample.spans[run, 0].min(), sample.spans[run, 1].max()) for run in own])
            groups = [torch.tensor(group) for group in self.method.groups(len(own))]
            for given, offset in ((True, first), (False, total + first)):
                text = self.flow.text(sample, given)
                rows += [Row(sample.features, text, spans[group], offset + group) for group in groups]
        both = self.packer.gather(rows, self.measure)
        spoken, null = ({name: values[..., half] for name, values in both.items()} for half in _slices([total] * 2))
        steps = {name: spoken.pop(name) for name in both if name.startswith("signal/")}
        steps |= {f"{name}_null": null[name] for name in steps}
        error = spoken.pop("error", None)
        found = with_relative(spoken, null) | ({} if error is None else {"denoise": null["error"] - error})
        return (
            {name: values.numpy() for name, values in found.items()},
            {name.removeprefix("signal/"): values.T.float().numpy() for name, values in steps.items()},
        )

    def measure(self, one: Pass) -> dict[str, Tensor]:
        method, reach = self.method, self.flow.dit.shape.receptive_field
        local = one.focus() if method.probes and method.noise == "local" else None
        probes = Probes(
            one.seeds(method.seed), method.probes, method.noise, method.directions, reach, local, method.seed
        )
        trajectory = whiten(one.field, one.x, one.parts, method.times, probes, method.solver)
        found = metrics(trajectory, method.window) | {f"signal/{k}": v for k, v in signals(trajectory).items()}
        if method.denoise or isinstance(self.flow, PhoneFlow):
            found["error"] = one.denoising_error(method.seed)
        return found


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*pair) for pair in pairwise(accumulate([0, *sizes]))]


def _runs(recording: Recording, level: Level) -> list[slice]:
    """The phones that make up each scored segment."""
    return _slices([len(word) for word in recording.words] if level == "word" else [1] * len(recording.segments))


def _merge(phones: Sequence[Segment]) -> Segment:
    """A word is mispronounced if any of its phones is."""
    labels, ratings = [s.label for s in phones], [s.rating for s in phones if s.rating is not None]
    return replace(
        phones[0],
        phone=" ".join(s.phone for s in phones),
        end=phones[-1].end,
        index=phones[0].word_index,
        label=1 if 1 in labels else None if None in labels else 0,
        rating=sum(ratings) / len(ratings) if ratings else None,
    )
