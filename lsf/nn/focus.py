"""The DiT on a few frames of each row, with what the other frames gave it held constant."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from lsf.core.parts import rank_within
from lsf.nn.attention import split_heads
from lsf.nn.field import PackedField
from lsf.nn.layout import Layout, Memory, Shape


class Focus:
    """A `LocalField`. Its Jacobian leaves out only the paths through other frames' blocks."""

    def __init__(self, field: PackedField, frames: Tensor) -> None:
        self.field = field
        layout = field.layout
        chosen = frames.new_zeros(len(field.condition), dtype=torch.bool)
        chosen.index_fill_(0, frames, True)
        self.frames = chosen.nonzero()[:, 0]
        self.rotation = layout.rotation[self.frames]
        self.queries = [Queries(batch, layout.shape) for batch in layout.batches(chosen)]

        # The position embedding needs the frames around the chosen ones.
        windows = [_windows(batch, layout.shape.margin) for batch in layout.batches(chosen)]
        sizes = [size for batch in windows for size in batch.sum(1).tolist()]
        near = torch.cat([batch.flatten() for batch in windows])
        self.windows = Layout(sizes, layout.shape, frames.device)
        self.near = near.nonzero()[:, 0]
        self.inside = chosen[near].nonzero()[:, 0]

    def __call__(self, x: Tensor, t: float) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        memory: Memory = []
        return self.field(x, t, memory), partial(self._repeat, t=t, memory=memory)

    def _repeat(self, x: Tensor, t: float, memory: Memory) -> Tensor:
        dit = self.field.dit
        condition = self.field.condition[self.near]
        embedded = dit.embed(x.index_select(0, self.near), condition, self.windows)
        hidden = embedded.index_select(0, self.inside)
        attend = partial(self._attend, memory=memory)
        velocity = dit.transform(hidden, dit.frozen_modulation(t), attend)
        return torch.zeros_like(x).index_copy(0, self.frames, velocity)

    def _attend(self, qkv: Tensor, memory: Memory) -> Tensor:
        layout = self.field.layout
        q, k, v = split_heads(qkv, layout.shape.heads, self.rotation)
        all_keys, all_values = memory.pop(0)
        keys = layout.batches(all_keys.index_copy_(0, self.frames, k))
        values = layout.batches(all_values.index_copy_(0, self.frames, v))
        shares = q.split([len(batch.slots) for batch in self.queries])
        batches = zip(self.queries, shares, keys, values)
        return torch.cat([batch.attend(*given) for batch, *given in batches]).flatten(1)


class Queries:
    """The chosen frames (rows, length) of one dense batch, padded to as many in each row."""

    def __init__(self, chosen: Tensor, shape: Shape) -> None:
        row, position = chosen.nonzero().T
        self.rows = len(chosen)
        self.most = int(chosen.sum(1).max())
        self.slots = row * self.most + rank_within(row)
        keys = torch.arange(chosen.shape[1], device=chosen.device)
        offsets = self._padded(position)[:, None, :, None] - keys
        self.allowed = offsets.abs() <= shape.reach if shape.reach else None

    def attend(self, q: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = (part.transpose(1, 2) for part in (self._padded(q), keys, values))
        attended = F.scaled_dot_product_attention(q, k, v, self.allowed)
        return attended.transpose(1, 2).flatten(0, 1).index_select(0, self.slots)

    def _padded(self, x: Tensor) -> Tensor:
        padded = x.new_zeros(self.rows * self.most, *x.shape[1:]).index_copy(0, self.slots, x)
        return padded.unflatten(0, (self.rows, self.most))


def _windows(chosen: Tensor, margin: int) -> Tensor:
    """A mask of one window in each row, all of one size, around the chosen frames."""
    length = chosen.shape[1]
    position = torch.arange(length, device=chosen.device)
    first = position.where(chosen, length).amin(1)
    last = position.where(chosen, 0).amax(1)
    size = min(int((last - first).max()) + 1 + 2 * margin, length)
    start = (first - margin).clamp(0, length - size)[:, None]
    return (position >= start) & (position < start + size)
