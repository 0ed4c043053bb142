"""Rows packed into passes through the flow."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import torch
from torch import Tensor

from datamodules.ahead import one_ahead
from lsf.core.denoising import denoising_error
from lsf.core.field import LocalField, VectorField
from lsf.core.parts import Parts
from lsf.flows.base import Flow, Row

Result = TypeVar("Result")
MOST_PADDING = 1.25  # where attention pads a pass's rows to the longest


class Pass:
    """Rows laid end to end, as the core sees them: one state, its parts and one vector field."""

    def __init__(self, flow: Flow, rows: Sequence[Row]) -> None:
        self.flow = flow
        self.rows = rows
        self.lengths = [len(row.features) for row in rows]
        self.width = rows[0].features.shape[1]

    @cached_property
    def x(self) -> Tensor:
        return torch.cat([row.features for row in self.rows])

    @cached_property
    def parts(self) -> Parts:
        return self._parts([row.spans for row in self.rows], self.width)

    def _parts(self, spans: Sequence[Tensor], width: int) -> Parts:
        row = torch.repeat_interleave(torch.tensor([len(own) for own in spans]))
        starts = torch.tensor(list(accumulate(self.lengths, initial=0)))
        return Parts.from_spans(
            torch.cat(list(spans)) + starts[row, None], row, width, self.x.device
        )

    @cached_property
    def field(self) -> VectorField:
        masked = self._parts([row.masked for row in self.rows], 1)
        return self.flow.field(self.rows, self.x.index_fill(0, masked.index, 0))

    @cached_property
    def local_field(self) -> LocalField:
        frames = self._parts([row.spans for row in self.rows], 1).index
        return self.flow.local_field(self.field, frames)

    def local_blocks(self, frames: int) -> list[tuple[slice, LocalField]]:
        """The local field in blocks of at most `frames` frames, each with its place in `x`."""
        if sum(self.lengths) <= frames:
            return [(slice(None), self.local_field)]
        passes = [Pass(self.flow, rows) for rows in _groups(self.rows, frames, math.inf)]
        ends = list(accumulate((sum(one.lengths) for one in passes), initial=0))
        return [(slice(ends[i], ends[i + 1]), one.local_field) for i, one in enumerate(passes)]

    def seeds_and_sizes(self, seed: int) -> tuple[list[str], list[int]]:
        """A part's probes depend on its place in its recording, not on condition, batch or rank."""
        spans = torch.cat([row.spans for row in self.rows]).tolist()
        seeds = [f"{seed}/{first}/{last}" for first, last in spans]
        return seeds, [(last - first) * self.width for first, last in spans]

    def denoising_error(self, seed: int) -> Tensor:
        """All rows of a recording get the same noise, in pairs of opposite sign."""
        times = self.flow.denoising_times
        noises = {}
        for length in set(self.lengths):
            generator = torch.Generator().manual_seed(seed + length)
            drawn = torch.randn((len(times) + 1) // 2, length, self.width, generator=generator)
            noises[length] = torch.stack([drawn, -drawn], 1).flatten(0, 1)
        noise = torch.cat([noises[length] for length in self.lengths], 1).to(self.x.device)
        return denoising_error(self.field, self.x, self.parts, times, noise)


class Packer:
    """Runs rows in passes of at most `frames` frames, and lowers that when memory runs out."""

    def __init__(self, flow: Flow, frames: int) -> None:
        self.flow = flow
        self.frames = frames
        self.overlaps = flow.device.type != "cpu"  # the host's work with the device's

    def run(
        self, rows: Sequence[Row], plan: Callable[[Pass], Callable[[], Result]]
    ) -> list[Result]:
        """The result of each pass, in the order of the rows.

        `plan` does a pass's work on the host, and returns the work for the device.
        """
        results = []
        done = 0
        padding = MOST_PADDING if self.flow.reach is None else math.inf
        while done < len(rows):
            groups = _groups(rows[done:], self.frames, padding)
            planned = ((group, plan(Pass(self.flow, group))) for group in groups)
            for group, work in one_ahead(planned, self.overlaps):
                try:
                    results.append(work())
                except torch.OutOfMemoryError:
                    if len(group) == 1:
                        raise
                    self.frames = sum(len(row.features) for row in group) // 2
                    break
                finally:
                    del work
                done += len(group)
        return results


def _groups(rows: Sequence[Row], frames: int, padding: float) -> Iterator[Sequence[Row]]:
    """Runs of rows of about equal size, which would grow by at most `padding` if padded."""
    lengths = [len(row.features) for row in rows]
    left = sum(lengths)
    first = 0
    while first < len(rows):
        share = left / math.ceil(left / frames)
        total = longest = lengths[first]
        last = first + 1
        while last < len(rows) and total < share and total + lengths[last] <= frames:
            longest = max(longest, lengths[last])
            if longest * (last + 1 - first) > padding * max(total + lengths[last], frames / 2):
                break
            total += lengths[last]
            last += 1
        yield rows[first:last]
        left -= total
        first = last
