"""F5-TTS's diffusion transformer, on rows of any lengths packed end to end with no padding."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lsf.core.field import VectorField
from lsf.flows.products import WIDE, Precision, choose_precision, freeze


@dataclass(frozen=True)
class Shape:
    features: int
    text_width: int
    width: int
    depth: int
    heads: int
    rotary_heads: int | None = None  # all, if None
    kernel: int = 31  # of the convolutional position embedding
    groups: int = 16
    reach: int | None = None  # frames attended on each side; all, if None

    @property
    def receptive_field(self) -> int | None:
        """How many frames away a frame still affects the velocity."""
        return self.reach and self.reach * self.depth + 2 * (self.kernel // 2)


class Layout:
    """Where the rows lie among the packed frames. Neighbours of equal length form one dense batch."""

    def __init__(self, lengths: Sequence[int], shape: Shape, device: torch.device) -> None:
        self.groups = [(len(list(same)), length) for length, same in groupby(lengths)]
        head, position = shape.width // shape.heads, torch.arange(max(lengths), device=device)
        angles = position[:, None] * 10_000 ** -(torch.arange(0, head, 2, device=device) / head)
        turned = torch.arange(shape.heads, device=device) < (shape.rotary_heads or shape.heads)
        angles = angles[:, None] * turned[:, None] if shape.rotary_heads else angles[:, None]
        self.rotation = torch.polar(torch.ones_like(angles), angles)  # (position, heads or 1, head / 2)
        self.reach = shape.reach

    def batches(self, x: Tensor) -> Iterator[Tensor]:
        """Packed frames as (rows, length, channels) views."""
        frames = x.flatten(0, -2)
        blocks = frames.split([rows * length for rows, length in self.groups]) if self.groups[1:] else [frames]
        return (block.unflatten(0, group) for block, group in zip(blocks, self.groups))

    def each(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Apply `function` to every dense batch, so that no row sees another."""
        out = [function(batch).flatten(0, 1) for batch in self.batches(x)]
        return (torch.cat(out) if out[1:] else out[0]).unflatten(0, x.shape[:-1])

    def rotate(self, x: Tensor) -> Tensor:
        pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * self.rotation[: x.shape[1]]).flatten(-2).to(x.dtype)


def local_attention(q: Tensor, k: Tensor, v: Tensor, reach: int, block: int = 24) -> Tensor:
    """Attention within `reach` frames, block by block, so that its cost is linear in the length."""
    length, window = q.shape[2], block + 2 * reach
    extra = -length % block
    position = torch.arange(-reach, length + extra + reach, device=q.device)
    query, key = position[reach:-reach].view(1, -1, block, 1), position.unfold(0, window, block)[:, None]
    allowed = ((query - key).abs() <= reach) & (key >= 0) & ((key < length) | (key == query))
    queries = F.pad(q, (0, 0, 0, extra)).flatten(0, 1).unflatten(1, (-1, block))
    keys, values = (F.pad(x, (0, 0, reach, reach + extra)).flatten(0, 1).unfold(1, window, block).mT for x in (k, v))
    attended = F.scaled_dot_product_attention(queries, keys, values, allowed)
    return attended.flatten(1, 2)[:, :length].unflatten(0, q.shape[:2])


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    if shift.ndim == 1:  # one time for all rows, so the norm's own affine map does it
        return F.layer_norm(x, x.shape[-1:], 1 + scale, shift, 1e-6)
    return torch.addcmul(shift, F.layer_norm(x, x.shape[-1:], eps=1e-6), 1 + scale)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv: nn.Module = nn.Linear(width, 3 * width)
        self.out: nn.Module = nn.Linear(width, width)
        self.up: nn.Module = nn.Linear(width, 2 * width)
        self.down: nn.Module = nn.Linear(2 * width, width)

    def forward(self, x: Tensor, modulation: Sequence[Tensor], layout: Layout) -> Tensor:
        attended = layout.each(lambda qkv: self.attend(qkv, layout), self.project(x, *modulation[:2]))
        return self.update(x, attended, *modulation[2:])

    def project(self, x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
        return self.qkv(modulate(x, shift, scale))

    def attend(self, qkv: Tensor, layout: Layout) -> Tensor:
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).unbind(2)
        # A view of v would keep all of qkv alive for the backward pass.
        q, k, v = (part.transpose(1, 2) for part in (layout.rotate(q), layout.rotate(k), v.contiguous()))
        attended = local_attention(q, k, v, layout.reach) if layout.reach else F.scaled_dot_product_attention(q, k, v)
        return attended.transpose(1, 2).flatten(2)

    def update(self, x: Tensor, attended: Tensor, gate: Tensor, shift: Tensor, scale: Tensor, last: Tensor) -> Tensor:
        x = torch.addcmul(x, gate, self.out(attended))
        return torch.addcmul(x, last, self.down(F.gelu(self.up(modulate(x, shift, scale)), approximate="tanh")))


class DiT(nn.Module):
    """v(x, t | masked audio, text). Time, positions and the residual stream always stay in fp32."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.time = nn.Sequential(nn.Linear(256, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())
        self.modulations = nn.ModuleList(nn.Linear(width, n * width) for n in [6] * shape.depth + [2])
        self.state_in = nn.Linear(shape.features, width, bias=False)
        self.condition_in = nn.Linear(shape.features + shape.text_width, width)
        self.position = nn.ModuleList(
            nn.Conv1d(width, width, shape.kernel, padding=shape.kernel // 2, groups=shape.groups) for _ in range(2)
        )
        self.blocks = nn.ModuleList(Block(width, shape.heads) for _ in range(shape.depth))
        self.state_out = nn.Linear(width, shape.features)
        self.precision: Precision | None = None
        self._by_time: dict[float, list[Tensor]] = {}

    def modulation(self, time: Tensor) -> list[Tensor]:
        """Each block's shifts, scales and gates, then the output's, for `time` of shape () or (rows, 1)."""
        frequencies = torch.exp(torch.arange(128, device=time.device) * -(math.log(10_000) / 127))
        angles = 1000 * time[..., None] * frequencies
        embedding = self.time(torch.cat([angles.sin(), angles.cos()], -1))
        return [layer(embedding) for layer in self.modulations]

    def forward(self, x: Tensor, condition: Tensor, modulation: list[Tensor], layout: Layout) -> Tensor:
        """`condition` comes from `condition_in`."""
        hidden = self.state_in(x) + condition
        hidden = hidden + layout.each(self._embed_position, hidden)
        for block, values in zip(self.blocks, modulation):
            hidden = block(hidden, values.chunk(6, -1), layout)
        scale, shift = modulation[-1].chunk(2, -1)
        return self.state_out(modulate(hidden, shift, scale))

    def _embed_position(self, x: Tensor) -> Tensor:
        x = x.transpose(1, 2)[:, :, None]  # as an image in channels-last order, which needs no copy
        for conv in self.position:
            weight = conv.get_parameter("weight")[:, :, None]
            padding = (0, self.shape.kernel // 2)
            x = F.mish(F.conv2d(x, weight, conv.get_parameter("bias"), 1, padding, 1, self.shape.groups))
        return x[:, :, 0].transpose(1, 2)

    def freeze(self, precision: Precision = "auto", compiled: bool | None = None) -> None:
        """Make the blocks ready for inference on their present device. This cannot be undone."""
        self.requires_grad_(False)
        device = self.state_in.weight.device
        self.precision = choose_precision(precision, device, self.shape.width)
        if compiled is None:
            compiled = device.type == "cuda" and self.shape.width >= WIDE
        for block in self.blocks:
            for name, layer in list(block.named_children()):
                assert isinstance(layer, nn.Linear)
                setattr(block, name, freeze(layer, self.precision))
            if compiled:
                from torch._functorch import config

                config.donated_buffer = False  # several probes reuse one graph
                for name in ("project", "update"):
                    setattr(block, name, torch.compile(getattr(block, name), dynamic=True))

    def field(self, context: Tensor, text: Tensor, lengths: Sequence[int]) -> VectorField:
        """The frozen velocity of packed rows. All that does not depend on the state is computed once."""
        condition = self.condition_in(torch.cat([context, text], -1))
        layout = Layout(lengths, self.shape, context.device)

        def velocity(x: Tensor, t: float) -> Tensor:
            if t not in self._by_time:
                self._by_time[t] = self.modulation(condition.new_full((), t))
            return self(x, condition, self._by_time[t], layout)

        return velocity
