"""What the scorer asks of a speech flow."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.pieces import cut
from datamodules.plugins import fingerprint
from datamodules.preparation import forced
from datamodules.records import InputError, Recording, Segment
from lsf.core.denoising import DENOISING_TIMES
from lsf.core.field import LocalField, VectorField
from lsf.flows.calibration import Calibration
from lsf.nn.products import CPU_FRAMES, DTYPES, Precision


@dataclass(frozen=True)
class Sample:
    """A recording as one flow sees it."""

    recording: Recording
    features: Tensor  # (frames, channels)
    spans: Tensor  # (phones, 2): the first frame of each, and one past its last


@dataclass(frozen=True)
class Row:
    """One copy of a sample's features, under its own condition and mask."""

    features: Tensor  # (frames, channels)
    condition: Any  # from `Flow.condition`
    spans: Tensor  # (parts, 2): the frames to measure
    masked: Tensor  # (any, 2): the frames to hide in the audio context


@dataclass(frozen=True)
class PhoneScores:
    """A flow's own results for one sample, with an entry for each phone. Higher is better."""

    metrics: dict[str, np.ndarray] = field(default_factory=dict)
    heard: list[str] | None = None
    added: dict[int, str] = field(default_factory=dict)  # by word index: a phone too many


Denoiser = Callable[[Sequence[Row]], list[Tensor]]  # the denoising error of each row's spans


class Flow(nn.Module, ABC):
    """A frozen flow over frames of speech, with noise at t = 0 and data at t = 1.

    A flow of your own sets `frames_per_second` and gives `features`, `condition` and `velocity`.
    """

    frames_per_second: float
    longest: float = 30.0  # seconds; longer recordings are scored in pieces
    best_metric: str = "cos_rel"  # becomes the `score` column
    reach: int | None = None  # frames further apart than this do not affect each other's velocity
    always_denoises: bool = False  # gives `denoise` unasked, where that is cheap
    denoising_times: tuple[float, ...] = DENOISING_TIMES
    precision: Precision = "fp32"  # set by `freeze`
    calibration: Calibration | None = None  # from `best_metric` to a grade, for `lsf score`
    masks_pauses: bool = False  # was trained on one unbroken mask, so `shared` context has no gaps
    follows_reader: bool = False  # places the phones itself, in `read`
    origin: str = ""  # names the weights; by default they are hashed

    @abstractmethod
    def features(self, recording: Recording) -> Tensor:
        """(frames, channels). Frame i starts at i / `frames_per_second` seconds."""

    @abstractmethod
    def condition(self, sample: Sample, given: bool) -> Any:
        """What `velocity` needs to know of the text, or the null condition if not `given`."""

    def velocity(self, x: Tensor, t: Tensor, context: Tensor, condition: Any) -> Tensor:
        """dx/dt for copies (rows, frames, channels) of one sample, at the scalar time `t`.

        `context` holds the features, with zeros where each row is masked.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a velocity method")

    def scores(self, samples: Sequence[Sample], denoise: Denoiser) -> list[PhoneScores]:
        """Scores that do not come from a trajectory, for each sample."""
        return [PhoneScores() for _ in samples]

    def encode(self, recordings: Sequence[Recording]) -> Iterable[Any]:
        """For each recording, anything for `read` that is cheaper to compute for many at once."""
        return [None] * len(recordings)

    def read(self, recording: Recording, encoded: Any) -> tuple[Recording, Iterable[Sample]]:
        """The recording with its phones placed, and its pieces of at most `longest` seconds."""
        if recording.pending:
            recording = forced(recording)
        return recording, map(self.sample, cut(recording, self.longest))

    def sample(self, recording: Recording) -> Sample:
        features = self.features(recording).to(self.device, torch.float32)
        if features.ndim != 2:
            raise TypeError(f"features must be (frames, channels), not {tuple(features.shape)}")
        spans = self.frame_spans(recording.segments, recording.offset, len(features))
        return Sample(recording, features, spans)

    def field(self, rows: Sequence[Row], context: Tensor) -> VectorField:
        """The vector field on `rows` laid end to end. Override it to run all of them at once."""
        alike = groupby(rows, lambda row: (id(row.features), id(row.condition)))
        groups = [list(group) for _, group in alike]
        sizes = [len(group) * len(group[0].features) for group in groups]

        def batches(packed: Tensor) -> list[Tensor]:
            blocks = zip(packed.split(sizes), groups)
            return [block.unflatten(0, (len(group), -1)) for block, group in blocks]

        def field(x: Tensor, t: float) -> Tensor:
            time = x.new_full((), t)
            with torch.autocast(x.device.type, DTYPES[self.precision], self.precision != "fp32"):
                velocities = [
                    self.velocity(state, time, audio, group[0].condition)
                    for state, audio, group in zip(batches(x), batches(context), groups)
                ]
            return torch.cat([velocity.flatten(0, 1) for velocity in velocities]).float()

        return field

    def local_field(self, field: VectorField, frames: Tensor) -> LocalField:
        """`field` with a cheap Jacobian on `frames`, for local probes."""
        raise InputError("this flow has no local probes; use --model.noise rademacher")

    def choose_precision(self, asked: Precision, device: torch.device) -> Precision:
        if asked == "int8":
            raise InputError("this flow has no int8 products")
        return "fp32" if asked == "auto" else asked

    def freeze(self, precision: Precision = "auto", compiled: bool | None = None) -> None:
        """Make the flow ready for scoring on its present device."""
        self.eval().requires_grad_(False)
        self.precision = self.choose_precision(precision, self.device)
        if compiled:
            raise InputError("--model.compile is for lsf's own DiT; compile your network yourself")

    def frames_per_pass(self, gradients: bool) -> int:
        """A first budget. The scorer halves it when memory runs out."""
        return CPU_FRAMES if self.device.type == "cpu" else 8 * CPU_FRAMES

    @property
    def identity(self) -> str:
        """What a resumed run must match: by default, hashes of the class's file and the weights."""
        if self.origin:
            return self.origin
        digest = hashlib.sha256()
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
        return f"{fingerprint(type(self))} {digest.hexdigest()[:16]}"

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers()), torch.empty(0)).device

    def frame_spans(self, segments: Sequence[Segment], offset: float, frames: int) -> Tensor:
        """Times rounded to frames. Every phone keeps at least one."""
        seconds = torch.tensor([(s.start, s.end) for s in segments], dtype=torch.float64) - offset
        first, last = (seconds * self.frames_per_second + 0.5 + 1e-6).floor().long().T
        first = first.clamp(0, frames - 1)
        return torch.stack([first, torch.maximum(last.clamp(max=frames), first + 1)], 1)
