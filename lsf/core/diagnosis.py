"""What `diagnose` returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from lsf.core.parts import Parts, sum_by
from lsf.core.solvers import Solver, signal_times


class Placement(NamedTuple):
    """Where one sample's parts lie, once its channels have been moved last."""

    parts: Parts
    shape: torch.Size
    channel_axis: int  # where the channels came from

    def spread(self, scores: Tensor) -> Tensor:
        """Each coordinate's mean score over the parts that hold it, in the sample's own shape."""
        values = scores[self.parts.owner]
        totals = sum_by(values, self.parts.index, self.shape.numel())
        counts = sum_by(torch.ones_like(values), self.parts.index, self.shape.numel())
        return (totals / counts).view(self.shape).movedim(-1, self.channel_axis)


@dataclass(frozen=True)
class Diagnosis:
    """Higher scores are more typical. A sample with fewer parts than others is padded with NaN."""

    scores: dict[str, Tensor]  # (samples, parts)
    signals: dict[str, Tensor]  # (samples, parts, steps), from data to noise
    times: Tensor  # (steps + 1,), from 1 (data) to 0 (noise)
    solver: Solver
    placements: list[Placement] = field(repr=False)

    def signal_times(self, signal: str) -> Tensor:
        """The flow time at which each step's value was read."""
        return torch.tensor(signal_times(signal, self.times.tolist(), self.solver))

    def heat_maps(self, metric: str) -> list[Tensor]:
        """For each sample, each coordinate's mean score over the parts that hold it."""
        return [place.spread(row) for place, row in zip(self.placements, self.scores[metric])]

    def heat_map(self, metric: str) -> Tensor:
        """`heat_maps` as one tensor, for samples of one shape."""
        maps = self.heat_maps(metric)
        if len({one.shape for one in maps}) > 1:
            raise ValueError("the samples differ in shape; use heat_maps")
        return torch.stack(maps)
