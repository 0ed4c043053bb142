"""What the scorer needs from a speech flow."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from datamodules.records import Recording, Segment
from lsf.core.denoising import DENOISING_TIMES
from lsf.flows.dit import DiT


@dataclass(frozen=True)
class Sample:
    """A recording as one flow sees it."""

    recording: Recording
    features: Tensor  # (frames, channels)
    spans: Tensor  # (phones, 2): the first frame of each, and one past its last


class Flow(nn.Module, ABC):
    dit: DiT
    identity: str  # the architecture and a hash of the weights
    frames_per_second: float
    longest: float = 30.0  # seconds; longer recordings are scored in pieces
    best_metric: str = "cos_rel"
    denoising_times: tuple[float, ...] = DENOISING_TIMES

    @abstractmethod
    def sample(self, recording: Recording) -> Sample: ...

    @abstractmethod
    def text(self, sample: Sample, given: bool) -> Tensor:
        """(frames, text width): the encoded text, or the null condition."""

    @property
    def device(self) -> torch.device:
        return self.dit.state_in.weight.device

    def frame_spans(self, segments: Sequence[Segment], offset: float, frames: int) -> Tensor:
        """Times rounded to frames. Every phone keeps at least one."""
        seconds = torch.tensor([(s.start, s.end) for s in segments], dtype=torch.float64) - offset
        first, last = (seconds * self.frames_per_second + 0.5 + 1e-6).floor().long().T
        first = first.clamp(0, frames - 1)
        return torch.stack([first, torch.maximum(last.clamp(max=frames), first + 1)], 1)
