"""F5-TTS's diffusion transformer, on rows of any lengths packed end to end with no padding."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from lsf.nn.layout import Layout, Memory, Shape
from lsf.nn.products import CPU_FRAMES, WIDE, Precision, frozen_linear

Attention = Callable[[Tensor], Tensor]  # from the frames' queries, keys and values, side by side


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    if shift.ndim == 1:  # one time for all rows, so the norm's own affine map does it
        return F.layer_norm(x, x.shape[-1:], 1 + scale, shift, 1e-6)
    return torch.addcmul(shift, F.layer_norm(x, x.shape[-1:], eps=1e-6), 1 + scale)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv: nn.Module = nn.Linear(width, 3 * width)
        self.out: nn.Module = nn.Linear(width, width)
        self.up: nn.Module = nn.Linear(width, 2 * width)
        self.down: nn.Module = nn.Linear(2 * width, width)

    def forward(self, x: Tensor, modulation: Sequence[Tensor], attend: Attention) -> Tensor:
        given = x, attend(self.project(x, *modulation[:2])), *modulation[2:]
        # A long row trades time for 3/8 of its activations.
        if x.is_cpu and x.requires_grad and len(x) > CPU_FRAMES:
            return checkpoint(self.update, *given, use_reentrant=False)
        return self.update(*given)

    def project(self, x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
        return self.qkv(modulate(x, shift, scale))

    def update(
        self, x: Tensor, attended: Tensor, gate: Tensor, shift: Tensor, scale: Tensor, last: Tensor
    ) -> Tensor:
        x = torch.addcmul(x, gate, self.out(attended))
        inner = F.gelu(self.up(modulate(x, shift, scale)), approximate="tanh")
        return torch.addcmul(x, last, self.down(inner))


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
        self.blocks = nn.ModuleList(Block(width) for _ in range(shape.depth))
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
        memory: Memory | None = None,
    ) -> Tensor:
        """`condition` comes from `condition_in`. Blocks add their keys and values to `memory`."""
        hidden = self.embed(x, condition, layout)
        return self.transform(hidden, modulation, partial(layout.attend, memory=memory))

    def embed(self, x: Tensor, condition: Tensor, layout: Layout) -> Tensor:
        hidden = self.state_in(x) + condition
        return hidden + layout.each(self._embed_position, hidden.flatten(0, -2)).view_as(hidden)

    def transform(self, hidden: Tensor, modulation: list[Tensor], attend: Attention) -> Tensor:
        for block, values in zip(self.blocks, modulation):
            hidden = block(hidden, values.chunk(6, -1), attend)
        scale, shift = modulation[-1].chunk(2, -1)
        return self.state_out(modulate(hidden, shift, scale))

    def _embed_position(self, x: Tensor) -> Tensor:
        x = x.transpose(1, 2)[:, :, None]  # as an image in channels-last order, which needs no copy
        for conv in self.position:
            weight = conv.get_parameter("weight")[:, :, None]
            padding = (0, self.shape.kernel // 2)
            bias = conv.get_parameter("bias")
            x = F.mish(F.conv2d(x, weight, bias, padding=padding, groups=self.shape.groups))
        return x[:, :, 0].transpose(1, 2)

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
        if compiled is None:
            compiled = device.type == "cuda" and self.shape.width >= WIDE
        if compiled and not self._compiled:
            self._compile_blocks()

    def _compile_blocks(self) -> None:
        from torch._functorch import config

        config.donated_buffer = False  # several probes reuse one graph
        for block in self.blocks:
            for name in ("project", "update"):
                setattr(block, name, torch.compile(getattr(block, name), dynamic=True))
        self._compiled = True

    def frozen_modulation(self, t: float) -> list[Tensor]:
        if t not in self._by_time:
            self._by_time[t] = self.modulation(self.state_in.weight.new_full((), t))
        return self._by_time[t]
