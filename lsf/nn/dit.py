"""F5-TTS's diffusion transformer, on rows of any lengths packed end to end with no padding."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from lsf.nn.blocks import Block, Regions, can_compile, compiled_regions, modulate
from lsf.nn.layout import Layout, Shape
from lsf.nn.products import CPU_FRAMES, DTYPES, WIDE, Precision, frozen_linear

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


class DiT(nn.Module):
    """v(x, t | context, text). Time, positions and the residual stream always stay in fp32."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        width = shape.width
        self.time = nn.Sequential(
            nn.Linear(256, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        self.modulations = nn.ModuleList(
            nn.Linear(width, n * width) for n in [6] * shape.depth + [2]
        )
        self.state_in = nn.Linear(shape.features, width, bias=False)
        self.condition_in = nn.Linear(shape.features + shape.text_width, width)
        self.position = nn.ModuleList(
            nn.Conv1d(width, width, shape.kernel, padding=shape.kernel // 2, groups=shape.groups)
            for _ in range(2)
        )
        self.blocks = nn.ModuleList(Block(width, shape.heads) for _ in range(shape.depth))
        self.state_out = nn.Linear(width, shape.features)
        self.rewritten_for: tuple[str, Precision] | None = None  # a kind of device, by `freeze`
        self._compiled = False
        self._by_time: dict[float, list[Tensor]] = {}

    def modulation(self, time: Tensor) -> list[Tensor]:
        """Each block's shifts, scales and gates, then the output's. `time` is () or (rows, 1)."""
        frequencies = torch.exp(torch.arange(128, device=time.device) * -(math.log(10_000) / 127))
        angles = 1000 * time[..., None] * frequencies
        embedding = self.time(torch.cat([angles.sin(), angles.cos()], -1))
        return [layer(embedding) for layer in self.modulations]

    def forward(
        self,
        x: Tensor,
        condition: Tensor,
        modulation: list[Tensor],
        layout: Layout,
        attend: Attend | None = None,
    ) -> Tensor:
        """`condition` comes from `condition_in`."""
        hidden = self.embed(x, condition, layout)
        return self.transform(hidden, modulation, layout.rotation, attend or layout.attend)

    def embed(self, x: Tensor, condition: Tensor, layout: Layout) -> Tensor:
        hidden = self.state_in(x) + condition
        first, second = self.position
        line = layout.spread(hidden.flatten(0, -2).to(first.get_parameter("weight").dtype))
        line = self._convolve(second, self._convolve(first, line) * layout.filled)
        return hidden + line.index_select(0, layout.on_line).view_as(hidden)

    def transform(
        self, x: Tensor, modulation: list[Tensor], rotation: Tensor, attend: Attend
    ) -> Tensor:
        before, between, after = compiled_regions() if self._compiled else Regions()
        if x.is_cpu and x.requires_grad and x.ndim == 2 and len(x) > CPU_FRAMES:
            # A long row trades time for half of its activations.
            between = partial(checkpoint, between, use_reentrant=False)
        qkv = before(self.blocks[0], modulation[0], x, rotation)
        for blocks, modulations in zip(pairwise(self.blocks), pairwise(modulation)):
            x, qkv = between(blocks, modulations, x, attend(*qkv), rotation)
        x = after(self.blocks[-1], modulation[-2], x, attend(*qkv))
        scale, shift = modulation[-1].chunk(2, -1)
        return self.state_out(modulate(x, shift, scale))

    def _convolve(self, conv: nn.Module, line: Tensor) -> Tensor:
        image = line[None, None].permute(0, 3, 1, 2)  # in channels-last order, which needs no copy
        weight = conv.get_parameter("weight")[:, :, None]
        padding = (0, self.shape.kernel // 2)
        bias = conv.get_parameter("bias")
        convolved = F.conv2d(image, weight, bias, padding=padding, groups=self.shape.groups)
        return F.mish(convolved).permute(0, 2, 3, 1)[0, 0]

    def freeze(self, precision: Precision, compiled: bool | None = None) -> None:
        """Make the blocks ready for inference. Lower precision and packing cannot be undone."""
        self.requires_grad_(False)
        self._by_time.clear()
        device = self.state_in.weight.device
        for block in self.blocks:
            for name, layer in list(block.named_children()):
                if isinstance(layer, nn.Linear):
                    setattr(block, name, frozen_linear(layer, precision))
                    if getattr(block, name) is not layer:
                        self.rewritten_for = device.type, precision
        is_wide = self.shape.width >= WIDE
        for conv in self.position if is_wide else ():
            for name, weight in list(conv.named_parameters()):
                setattr(conv, name, nn.Parameter(weight.to(DTYPES[precision]), requires_grad=False))
        self._compiled = is_wide and can_compile(device) if compiled is None else compiled

    def frozen_modulation(self, t: float) -> list[Tensor]:
        if t not in self._by_time:
            self._by_time[t] = self.modulation(self.state_in.weight.new_full((), t))
        return self._by_time[t]
