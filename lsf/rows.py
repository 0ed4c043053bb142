"""Rows: copies of a recording, each under its own mask and text, packed into passes through the flow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import torch
from torch import Tensor

from lsf.core.denoising import denoising_error
from lsf.core.parts import Parts
from lsf.flows.base import Flow
from lsf.flows.dit import CPU_FRAMES, Velocity
from lsf.flows.focus import Focus

GPU_FRAMES = 65_536  # in one pass, at most


@dataclass(frozen=True)
class Row:
    features: Tensor  # (frames, channels)
    text: Tensor  # (frames, text width)
    spans: Tensor  # (parts, 2): masked in the audio context, and measured
    slots: Tensor  # (parts,): where the caller wants each part's results


class Pass:
    """Rows laid end to end, as the core sees them: one state, its parts and one vector field."""

    def __init__(self, flow: Flow, rows: Sequence[Row]) -> None:
        self.flow, self.rows = flow, rows
        self.x = torch.cat([row.features for row in rows])
        self.lengths = [len(row.features) for row in rows]
        spans = torch.cat([row.spans + start for row, start in zip(rows, accumulate([0, *self.lengths]))])
        owner = torch.repeat_interleave(torch.tensor([len(row.spans) for row in rows]))
        self.parts = Parts.from_spans(spans, owner, self.x.shape[1]).to(self.x.device)

    @cached_property
    def field(self) -> Velocity:
        context = self.x.flatten().index_fill(0, self.parts.index, 0).view_as(self.x)
        return Velocity(self.flow.dit, context, torch.cat([row.text for row in self.rows]), self.lengths)

    def focus(self) -> Focus:
        return Focus(self.field, self.parts.index // self.parts.width)

    def seeds(self, seed: int) -> list[str]:
        """A part's probes depend on its place in its recording, and not on its condition, batch or rank."""
        return [f"{seed}/{first}/{last}" for row in self.rows for first, last in row.spans.tolist()]

    def denoising_error(self, seed: int) -> Tensor:
        """All rows of a recording get the same noise, in pairs of opposite sign."""
        times, noises = self.flow.denoising_times, {}
        for length in set(self.lengths):
            generator = torch.Generator().manual_seed(seed + length)
            drawn = torch.randn((len(times) + 1) // 2, length, self.x.shape[1], generator=generator)
            noises[length] = torch.stack([drawn, -drawn], 1).flatten(0, 1)
        noise = torch.cat([noises[length] for length in self.lengths], 1).to(self.x.device)
        return denoising_error(self.field, self.x, self.parts, times, noise)


class Packer:
    """Runs rows in passes of at most `frames` frames, and lowers that budget when memory runs out."""

    def __init__(self, flow: Flow, frames: int | None = None, gradients: bool = True) -> None:
        self.flow, self.frames = flow, frames or _affordable_frames(flow, gradients)

    def gather(self, rows: Sequence[Row], measure: Callable[[Pass], dict[str, Tensor]]) -> dict[str, Tensor]:
        """Results of shape (..., parts) from all passes, on the CPU and in the order of their slots."""
        results, first = [], 0
        while first < len(rows):
            last, frames = first + 1, len(rows[first].features)
            while last < len(rows) and frames + len(rows[last].features) <= self.frames:
                last, frames = last + 1, frames + len(rows[last].features)
            try:
                results.append({k: v.cpu() for k, v in measure(Pass(self.flow, rows[first:last])).items()})
            except torch.OutOfMemoryError:
                if last - first == 1:
                    raise
                self.frames = frames // 2
                continue
            first = last
        order = torch.cat([row.slots for row in rows]).argsort()
        return {name: torch.cat([result[name] for result in results], -1)[..., order] for name in results[0]}


def _affordable_frames(flow: Flow, gradients: bool) -> int:
    if flow.device.type != "cuda":
        return CPU_FRAMES
    shape = flow.dit.shape
    bytes_per_frame = 4 * shape.width * (32 + 9 * shape.depth * gradients)  # a block keeps 8 widths for backward
    return min(int(0.7 * torch.cuda.mem_get_info(flow.device)[0]) // bytes_per_frame, GPU_FRAMES)
