"""The DiT on a few frames of each row, with what the other frames gave it held constant."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from lsf.core.parts import rank_within
from lsf.flows.dit import Velocity
from lsf.flows.layout import Layout, Memory


class Chosen:
    """The chosen frames of one dense batch, from their (rows, length) mask."""

    def __init__(self, mask: Tensor, layout: Layout) -> None:
        (rows, length), shape = mask.shape, layout.shape
        row, self.position = mask.nonzero().T
        self.layout, self.most = layout, int(mask.sum(1).max())
        self.key, self.query = row * length + self.position, row * self.most + rank_within(row)
        everywhere = torch.arange(length, device=mask.device)
        distance = (self._padded(self.position, rows)[:, None, :, None] - everywhere).abs()
        self.allowed = distance <= shape.reach if shape.reach else None
        # Windows of one size, inside their rows, that hold all that the position embedding reads.
        first, last = everywhere.where(mask, length).amin(1), everywhere.where(mask, 0).amax(1)
        self.size = min(int((last - first).max()) + 1 + 2 * shape.margin, length)
        start = (first - shape.margin).clamp(0, length - self.size)[:, None]
        self.window = (everywhere >= start) & (everywhere < start + self.size)

    def _padded(self, x: Tensor, rows: int) -> Tensor:
        return x.new_zeros(rows * self.most, *x.shape[1:]).index_copy(0, self.query, x).unflatten(0, (rows, -1))

    def attend(self, qkv: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = self.layout.heads(qkv, self.position)
        k, v = (old.flatten(0, 1).index_copy(0, self.key, new).view(old.shape) for old, new in ((keys, k), (values, v)))
        q, k, v = (part.transpose(1, 2) for part in (self._padded(q, len(keys)), k, v))
        attended = F.scaled_dot_product_attention(q, k, v, self.allowed)
        return attended.transpose(1, 2).flatten(0, 1).index_select(0, self.query).flatten(1)


class Focus:
    """A `LocalField`. Its Jacobian leaves out only the paths that pass through other frames' blocks."""

    def __init__(self, velocity: Velocity, frames: Tensor) -> None:
        layout, self.velocity = velocity.layout, velocity
        mask = torch.zeros(len(velocity.condition), dtype=torch.bool, device=frames.device).index_fill(0, frames, True)
        self.batches = [Chosen(batch[..., 0], layout) for batch in layout.batches(mask[:, None])]
        window = torch.cat([batch.window.flatten() for batch in self.batches])
        self.frames, self.window, self.inside = (m.nonzero()[:, 0] for m in (mask, window, mask[window]))
        self.windows = Layout([batch.size for batch in self.batches for _ in batch.window], layout.shape, frames.device)

    def __call__(self, x: Tensor, t: float) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        memory: Memory = []
        return self.velocity(x, t, memory), partial(self._repeat, t=t, memory=memory)

    def _repeat(self, x: Tensor, t: float, memory: Memory) -> Tensor:
        def attend(qkv: Tensor) -> Tensor:
            shares = qkv.split([len(batch.position) for batch in self.batches])
            return torch.cat([batch.attend(share, *memory.pop(0)) for batch, share in zip(self.batches, shares)])

        dit, condition = self.velocity.dit, self.velocity.condition
        hidden = dit.embed(x.index_select(0, self.window), condition[self.window], self.windows)
        velocity = dit.transform(hidden.index_select(0, self.inside), dit.frozen_modulation(t), attend)
        return torch.zeros_like(x).index_copy(0, self.frames, velocity)
