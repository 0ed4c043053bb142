"""Rows packed into passes through the flow."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import torch
from torch import Tensor

from lsf.core.denoising import denoising_error
from lsf.core.field import LocalField, VectorField
from lsf.core.parts import Parts
from lsf.flows.base import Flow, Row

Result = TypeVar("Result")


class Pass:
    """Rows laid end to end, as the core sees them: one state, its parts and one vector field."""

    def __init__(self, flow: Flow, rows: Sequence[Row]) -> None:
        self.flow = flow
        self.rows = rows
        self.x = torch.cat([row.features for row in rows])
        self.lengths = [len(row.features) for row in rows]
        self.parts = self._parts([row.spans for row in rows])

    def _parts(self, spans: Sequence[Tensor]) -> Parts:
        starts = accumulate(self.lengths, initial=0)
        packed = torch.cat([own + start for own, start in zip(spans, starts)])
        row = torch.repeat_interleave(torch.tensor([len(own) for own in spans]))
        return Parts.from_spans(packed, row, self.x.shape[1]).to(self.x.device)

    @cached_property
    def field(self) -> VectorField:
        masked = self._parts([row.masked for row in self.rows])
        context = self.x.flatten().index_fill(0, masked.index, 0).view_as(self.x)
        return self.flow.field(self.rows, context)

    def local_field(self) -> LocalField:
        return self.flow.local_field(self.field, self.parts.index // self.parts.width)

    def seeds(self, seed: int) -> list[str]:
        """A part's probes depend on its place in its recording, not on condition, batch or rank."""
        return [f"{seed}/{first}/{last}" for row in self.rows for first, last in row.spans.tolist()]

    def denoising_error(self, seed: int) -> Tensor:
        """All rows of a recording get the same noise, in pairs of opposite sign."""
        times = self.flow.denoising_times
        noises = {}
        for length in set(self.lengths):
            generator = torch.Generator().manual_seed(seed + length)
            drawn = torch.randn((len(times) + 1) // 2, length, self.x.shape[1], generator=generator)
            noises[length] = torch.stack([drawn, -drawn], 1).flatten(0, 1)
        noise = torch.cat([noises[length] for length in self.lengths], 1).to(self.x.device)
        return denoising_error(self.field, self.x, self.parts, times, noise)


class Packer:
    """Runs rows in passes of at most `frames` frames, and lowers that when memory runs out."""

    def __init__(self, flow: Flow, frames: int | None = None, gradients: bool = True) -> None:
        self.flow = flow
        self.frames = frames or flow.frames_per_pass(gradients)

    def run(self, rows: Sequence[Row], work: Callable[[Pass], Result]) -> list[Result]:
        """The result of each pass, in the order of the rows."""
        results = []
        first = 0
        while first < len(rows):
            chosen = self._fitting(rows, first)
            try:
                results.append(work(Pass(self.flow, chosen)))
            except torch.OutOfMemoryError:
                if len(chosen) == 1:
                    raise
                self.frames = sum(len(row.features) for row in chosen) // 2
            else:
                first += len(chosen)
        return results

    def _fitting(self, rows: Sequence[Row], first: int) -> Sequence[Row]:
        """As many rows from `first` on as fit one pass, and at least one."""
        frames = len(rows[first].features)
        last = first + 1
        while last < len(rows) and frames + len(rows[last].features) <= self.frames:
            frames += len(rows[last].features)
            last += 1
        return rows[first:last]
