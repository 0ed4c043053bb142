"""From recordings to a score for every segment. Every command and the Python API come here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from datamodules.ahead import one_ahead
from datamodules.pieces import cut
from datamodules.records import InputError, Level, Recording
from lsf.core.method import Method
from lsf.core.metrics import Metric, measure, with_relative
from lsf.core.probes import Probes
from lsf.core.signals import signals, with_null
from lsf.core.solvers import trace_reads
from lsf.core.trajectory import Trajectory
from lsf.core.whitening import whiten
from lsf.flows.base import Flow, PhoneScores, Row, Sample
from lsf.scoring.packing import Packer, Pass
from lsf.scoring.scores import Columns, Measurement, Scores, concatenate
from lsf.scoring.segmentation import Segmentation, slices


class _Piece(NamedTuple):
    """A recording, or a stretch of a long one."""

    owner: int
    whole: Recording  # with its phones placed
    segmentation: Segmentation
    baselines: Columns


class Scorer:
    """Scores recordings with a flow that is on its device and frozen.

    Args:
        flow: See `load_flow`.
        method: How to whiten.
        baselines: Gives further columns, with one value for each phone.
        frames: Frames in one pass through the flow; by default, what fits the device.
        metrics: Further functions of a `Trajectory`.
        keep_paths: Also return each segment's path.
    """

    def __init__(
        self,
        flow: Flow,
        method: Method,
        baselines: Callable[[Recording], Columns] | None = None,
        frames: int | None = None,
        metrics: Sequence[Metric] = (),
        keep_paths: bool = False,
    ) -> None:
        self.flow = flow
        self.method = method
        self.baselines = baselines
        self.metrics = metrics
        self.keep_paths = keep_paths
        # With local probes only a few steps keep activations, and those go in smaller blocks.
        keeps_activations = bool(method.probes) and method.noise != "local"
        self.packer = Packer(flow, frames or flow.frames_per_pass(keeps_activations))
        self._checked_share = flow.frames_per_pass(True) / flow.frames_per_pass(False)

    def __call__(
        self, recordings: Sequence[Recording], level: Level = "phone"
    ) -> list[Scores | InputError]:
        """Each recording's scores, or why it has none."""
        found: list[list[Scores]] = [[] for _ in recordings]
        failures: dict[int, InputError] = {}
        # Probes need autograd, which Lightning's inference mode would take away.
        with torch.inference_mode(False), torch.no_grad():
            passfuls = torch.no_grad()(self._passfuls)(recordings, level, failures)
            for pieces in one_ahead(passfuls, self.packer.overlaps):
                for piece, scores in zip(pieces, self._score(pieces)):
                    found[piece.owner].append(scores)
                    if not _is_finite(scores):
                        advice = "try --model.precision fp32"
                        failures[piece.owner] = InputError(f"its scores are not finite; {advice}")
        return [failures.get(i) or Scores.of_pieces(own) for i, own in enumerate(found)]

    def trajectories(self, phones: Sequence[tuple[Sample, int]]) -> Measurement:
        """The metrics and signals of just these phones, each given by its sample and its index."""
        chosen = [(Segmentation(sample, "phone"), [index]) for sample, index in phones]
        with torch.inference_mode(False), torch.no_grad():
            return self._whiten(chosen)

    def _passfuls(
        self, recordings: Sequence[Recording], level: Level, failures: dict[int, InputError]
    ) -> Iterator[list[_Piece]]:
        """Pieces in groups that fill a pass. Recordings that fail are entered in `failures`."""
        waiting: list[_Piece] = []
        frames = 0
        # Rows of like length share a pass.
        owners = sorted(range(len(recordings)), key=lambda owner: recordings[owner].seconds)
        for owner, encoded in zip(owners, self.flow.encode([recordings[i] for i in owners])):
            try:
                for piece in self._pieces(owner, recordings[owner], encoded, level):
                    waiting.append(piece)
                    frames += len(piece.segmentation.sample.features)
                    if frames >= self.packer.frames:
                        yield waiting
                        waiting = []
                        frames = 0
            except InputError as error:
                failures[owner] = error
        if waiting:
            yield waiting

    def _pieces(
        self, owner: int, recording: Recording, encoded: object, level: Level
    ) -> Iterator[_Piece]:
        whole, samples = self.flow.read(recording, encoded)
        baselines = {}
        if self.baselines:
            baselines = concatenate([self.baselines(p) for p in cut(whole, self.flow.longest)])
        first = 0
        for sample in samples:
            last = first + len(sample.spans)
            own = {name: values[first:last] for name, values in baselines.items()}
            yield _Piece(owner, whole, Segmentation(sample, level), own)
            first = last

    def _score(self, pieces: Sequence[_Piece]) -> list[Scores]:
        segmentations = [piece.segmentation for piece in pieces]
        measured = self._whiten([(own, range(len(own))) for own in segmentations])
        own_scores = self.flow.scores([s.sample for s in segmentations], self._denoise)
        places = slices([len(segmentation) for segmentation in segmentations])
        return [
            self._combine(piece, measured.take(place), own)
            for piece, place, own in zip(pieces, places, own_scores, strict=True)
        ]

    def _combine(self, piece: _Piece, measured: Measurement, own: PhoneScores) -> Scores:
        segmentation = piece.segmentation
        metrics = dict(measured.metrics)
        for name, values in (*own.metrics.items(), *piece.baselines.items()):
            if name in metrics:
                raise InputError(f"two metrics are named {name!r}")
            metrics[name] = segmentation.means(values)
        if self.flow.best_metric not in metrics:
            raise InputError(f"these settings give no {self.flow.best_metric!r}, the flow's score")
        score = metrics[self.flow.best_metric]
        return Scores(
            metrics | {"score": score},
            measured.signals,
            measured.paths,
            piece.whole,
            segmentation.segments,
            phone_scores=np.array(
                own.metrics.get(self.flow.best_metric, segmentation.spread(score))
            ),
            heard=own.heard and segmentation.joined(own.heard),
            added=own.added,
            coordinates=segmentation.coordinates,
        )

    def _whiten(self, chosen: Sequence[tuple[Segmentation, Sequence[int]]]) -> Measurement:
        """The chosen segments of all samples end to end, each with the text and without it."""
        rows = []
        places: dict[bool, list[int]] = {True: [], False: []}  # among the parts of all rows
        parts = 0
        for own, wanted in chosen:
            groups = [g for g in self.method.groups(len(own)) if any(i in g for i in wanted)]
            order = {i: place for place, i in enumerate(chain(*groups))}
            for given in (True, False):
                condition = self.flow.condition(own.sample, given)
                for group in map(torch.tensor, groups):
                    masked = own.masked(group, self.method, self.flow.masks_pauses)
                    rows.append(Row(own.sample.features, condition, own.spans[group], masked))
                places[given] += [parts + order[i] for i in wanted]
                parts += len(order)
        both = Measurement.join(self.packer.run(rows, self._plan))
        return _contrasted(both.take(places[True]), both.take(places[False]), self._denoises)

    @property
    def _denoises(self) -> bool:
        return self.method.denoise or self.flow.always_denoises

    def _plan(self, one: Pass) -> Callable[[], Measurement]:
        method = self.method
        seeds, sizes = one.seeds_and_sizes(method.seed)
        probes = Probes(
            seeds, method.probes, method.noise, method.directions, self.flow.reach, seed=method.seed
        )
        if method.probes and method.noise != "exact":
            reads = len(trace_reads(method.times, method.solver))
            probes = replace(probes, drawn=probes.for_traces(sizes, reads))
        return partial(self._measure, one, probes)

    def _measure(self, one: Pass, probes: Probes) -> Measurement:
        """Whiten one pass. `denoise` is here the denoising error under the row's own condition."""
        method = self.method
        if method.probes and method.noise == "local":
            blocks = one.local_blocks(max(round(self.packer.frames * self._checked_share), 1))
            probes = replace(probes, local=one.local_field, blocks=blocks)
        trajectory = whiten(one.field, one.x, one.parts, method.times, probes, method.solver)
        metrics = measure(trajectory, method.window, self.metrics)
        if self._denoises:
            metrics["denoise"] = one.denoising_error(method.seed)
        return Measurement(
            {name: values.cpu().numpy() for name, values in metrics.items()},
            {name: values.T.float().cpu().numpy() for name, values in signals(trajectory).items()},
            {"path": _paths(trajectory)} if self.keep_paths else {},
        )

    def _denoise(self, rows: Sequence[Row]) -> list[Tensor]:
        errors = self.packer.run(rows, lambda one: partial(one.denoising_error, self.method.seed))
        return list(torch.cat(errors).cpu().split([len(row.spans) for row in rows]))


def _contrasted(given: Measurement, null: Measurement, denoised: bool) -> Measurement:
    contrast = {}
    if denoised:
        contrast["denoise"] = null.metrics.pop("denoise") - given.metrics.pop("denoise")
    return Measurement(
        with_relative(given.metrics, null.metrics) | contrast,
        with_null(given.signals, null.signals),
        with_null(given.paths, null.paths),
    )


def _paths(trajectory: Trajectory) -> np.ndarray:
    parts = trajectory.parts
    paths = np.empty(len(parts), object)
    for i, path in enumerate(trajectory.path.cpu().split(parts.size.long().tolist(), 1)):
        paths[i] = path.unflatten(1, (-1, parts.width)).numpy()
    return paths


def _is_finite(scores: Scores) -> bool:
    return bool(np.isfinite(scores.metrics["score"] + scores.metrics.get("ll_rel", 0)).all())
