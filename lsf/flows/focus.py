"""The DiT on a few frames of each row, with what the other frames gave it held constant."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from lsf.core.parts import rank_within
from lsf.flows.dit import Velocity
from lsf.flows.layout import Layout, Memory, Shape, split_heads


class Focus:
    """A `LocalField`. Its Jacobian leaves out only the paths that pass through other frames' blocks."""

    def __init__(self, velocity: Velocity, frames: Tensor) -> None:
        layout, self.velocity = velocity.layout, velocity
        chosen = frames.new_zeros(len(velocity.condition), dtype=torch.bool).index_fill(0, frames, True)
        self.queries = [Queries(batch, layout.shape) for batch in layout.batches(chosen)]
        windows = [_windows(batch, layout.shape.margin) for batch in layout.batches(chosen)]
        sizes = [size for batch in windows for size in batch.sum(1).tolist()]
        near, self.windows = (
            torch.cat([batch.flatten() for batch in windows]),
            Layout(sizes, layout.shape, frames.device),
        )
        self.frames, self.near, self.inside = (mask.nonzero()[:, 0] for mask in (chosen, near, chosen[near]))
        self.rotation = layout.rotation[self.frames]

    def __call__(self, x: Tensor, t: float) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        memory: Memory = []
        return self.velocity(x, t, memory), partial(self._repeat, t=t, memory=memory)

    def _repeat(self, x: Tensor, t: float, memory: Memory) -> Tensor:
        dit, condition = self.velocity.dit, self.velocity.condition
        hidden = dit.embed(x.index_select(0, self.near), condition[self.near], self.windows).index_select(
            0, self.inside
        )
        velocity = dit.transform(hidden, dit.frozen_modulation(t), partial(self._attend, memory=memory))
        return torch.zeros_like(x).index_copy(0, self.frames, velocity)

    def _attend(self, qkv: Tensor, memory: Memory) -> Tensor:
        layout = self.velocity.layout
        q, *own = split_heads(qkv, layout.shape.heads, self.rotation)
        keys, values = (layout.batches(old.index_copy_(0, self.frames, new)) for old, new in zip(memory.pop(0), own))
        shares = q.split([len(batch.slots) for batch in self.queries])
        return torch.cat([batch.attend(*given) for batch, *given in zip(self.queries, shares, keys, values)]).flatten(1)


class Queries:
    """The chosen frames of one dense batch, from their (rows, length) mask, padded to as many in each row."""

    def __init__(self, chosen: Tensor, shape: Shape) -> None:
        row, position = chosen.nonzero().T
        self.rows, self.most = len(chosen), int(chosen.sum(1).max())
        self.slots = row * self.most + rank_within(row)
        offsets = self._padded(position)[:, None, :, None] - torch.arange(chosen.shape[1], device=chosen.device)
        self.allowed = offsets.abs() <= shape.reach if shape.reach else None

    def attend(self, q: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = (part.transpose(1, 2) for part in (self._padded(q), keys, values))
        attended = F.scaled_dot_product_attention(q, k, v, self.allowed)
        return attended.transpose(1, 2).flatten(0, 1).index_select(0, self.slots)

    def _padded(self, x: Tensor) -> Tensor:
        padded = x.new_zeros(self.rows * self.most, *x.shape[1:]).index_copy(0, self.slots, x)
        return padded.unflatten(0, (self.rows, self.most))


def _windows(chosen: Tensor, margin: int) -> Tensor:
    """A mask of one window in each row, all of one size, that holds the chosen frames and their margins."""
    length = chosen.shape[1]
    position = torch.arange(length, device=chosen.device)
    first, last = position.where(chosen, length).amin(1), position.where(chosen, 0).amax(1)
    size = min(int((last - first).max()) + 1 + 2 * margin, length)
    start = (first - margin).clamp(0, length - size)[:, None]
    return (position >= start) & (position < start + size)
