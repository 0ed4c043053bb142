"""Flows around the tuned DiT, which takes all rows of a pass at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from datamodules.records import InputError
from lsf.core.field import LocalField, VectorField
from lsf.flows.base import Flow, Row
from lsf.nn.dit import DiT
from lsf.nn.field import PackedField
from lsf.nn.focus import Focus
from lsf.nn.products import CPU_FRAMES, DTYPES, Precision, fastest_precision

GPU_FRAMES = 131_072  # in one pass, at most


class PackedFlow(Flow):
    """Its conditions are tensors of shape (frames, text width)."""

    def __init__(self, dit: DiT) -> None:
        super().__init__()
        self.dit = dit
        self.reach = dit.shape.receptive_field

    def field(self, rows: Sequence[Row], context: Tensor) -> VectorField:
        text = torch.cat([row.condition for row in rows])
        return PackedField(self.dit, context, text, [len(row.features) for row in rows])

    def local_field(self, field: VectorField, frames: Tensor) -> LocalField:
        assert isinstance(field, PackedField)
        return Focus(field, frames)

    def choose_precision(self, asked: Precision, device: torch.device) -> Precision:
        if asked == "int8" and device.type != "cpu":
            raise InputError("int8 products run on the CPU only")
        return fastest_precision(device, self.dit.shape.width) if asked == "auto" else asked

    def freeze(self, precision: Precision = "auto", compiled: bool | None = None) -> None:
        chosen = self.choose_precision(precision, self.device)
        if self.dit.rewritten_for and self.dit.rewritten_for != (self.device.type, chosen):
            device, earlier = self.dit.rewritten_for
            raise InputError(f"the flow's weights are now {earlier} for {device}; load it again")
        super().freeze(chosen)
        self.dit.freeze(chosen, compiled)

    def frames_per_pass(self, gradients: bool) -> int:
        if self.device.type != "cuda":
            return CPU_FRAMES
        shape = self.dit.shape
        # In fp32 vectors of the width, for each frame. A block keeps 8 of them for the backward
        # pass, or for local probes its keys and values, with some padding.
        for_local = 2.5 * DTYPES[self.precision].itemsize / 4
        widths = 16 + shape.depth * (9 + for_local if gradients else for_local)
        free, _ = torch.cuda.mem_get_info(self.device)
        return min(int(0.8 * free / (4 * shape.width * widths)), GPU_FRAMES)
