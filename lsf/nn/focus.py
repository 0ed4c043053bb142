"""The DiT on a few frames of each row, with what the other frames gave it held constant."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from lsf.core.parts import rank_within
from lsf.nn.field import PackedField
from lsf.nn.layout import Layout, Shape
from lsf.nn.ragged import Ragged

Memory = list[
    tuple[Tensor, Tensor]
]  # each block's keys and values: (rows, heads, longest, channels)
FEW_QUERIES = 64  # with more in a row, attention weights are recomputed and not kept


class Focus:
    """A `LocalField`. Its Jacobian leaves out only the paths through other frames' blocks."""

    def __init__(self, field: PackedField, frames: Tensor) -> None:
        self.field = field
        ragged = field.layout.ragged
        shape = field.dit.shape
        chosen = frames.new_zeros(ragged.frames, dtype=torch.bool).index_fill_(0, frames, True)
        self.frames = chosen.nonzero()[:, 0]
        self.rotation = field.layout.rotation[self.frames]
        self.queries = Queries(self.frames, ragged, shape)
        heads = torch.arange(shape.heads, device=frames.device)[:, None]
        self.by_head = ragged.sources[:, None] * shape.heads + heads

        # The position embedding needs the frames around the chosen ones.
        margin = shape.margin
        near = F.max_pool1d(chosen[None].float(), 2 * margin + 1, 1, margin)[0] > 0
        self.near = near.nonzero()[:, 0]
        self.inside = chosen[self.near].nonzero()[:, 0]
        begins = (F.pad(self.near.diff(), (1, 0)) != 1) | (ragged.position[self.near] == 0)
        self.windows = Layout(begins.cumsum(0).bincount()[1:].tolist(), shape, frames.device)
        self.condition = field.condition[self.near]

    def __call__(self, x: Tensor, t: float) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        memory: Memory = []

        def attend_and_remember(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            memory.append((self._by_row_and_head(k), self._by_row_and_head(v)))
            return self.field.layout.attend(q, k, v)

        return self.field(x, t, attend_and_remember), partial(self._repeat, t=t, memory=memory)

    def _by_row_and_head(self, x: Tensor) -> Tensor:
        gathered = x.detach().flatten(0, 1).index_select(0, self.by_head.flatten())
        return gathered.unflatten(0, self.by_head.shape)

    def _repeat(self, x: Tensor, t: float, memory: Memory) -> Tensor:
        def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            given = q, k, v, *memory.pop(0)
            if self.queries.most > FEW_QUERIES:
                return checkpoint(self.queries.attend, *given, use_reentrant=False)
            return self.queries.attend(*given)

        dit = self.field.dit
        embedded = dit.embed(x.index_select(0, self.near), self.condition, self.windows)
        hidden = embedded.index_select(0, self.inside)
        velocity = dit.transform(hidden, dit.frozen_modulation(t), self.rotation, attend)
        return torch.zeros_like(x).index_copy(0, self.frames, velocity)


class Queries:
    """The chosen frames, padded to as many in each row."""

    def __init__(self, frames: Tensor, ragged: Ragged, shape: Shape) -> None:
        row = ragged.row[frames]
        rank = rank_within(row)
        self.rows = ragged.rows
        self.most = int(rank.max()) + 1
        self.slots = row * self.most + rank
        positions = self._padded(ragged.position[frames])
        self.own = positions[:, None, None].expand(-1, shape.heads, self.most, -1)
        allowed = ragged.present[:, None]
        if shape.reach:
            keys = torch.arange(ragged.longest, device=frames.device)
            allowed = allowed & ((positions[..., None] - keys).abs() <= shape.reach)
        self.hidden = ~allowed[:, None]

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """`keys` and `values` are constants that hold k and v among them.

        The terms in k and v are zero, and only carry their gradients. So a backward pass reads the
        whole rows once, and writes nothing of their size.
        """
        q, k, v = (self._padded(part).transpose(1, 2) for part in (q * q.shape[-1] ** -0.5, k, v))
        scores = (q @ keys.mT).scatter_add(-1, self.own, q.detach() @ (k - k.detach()).mT)
        weights = scores.masked_fill(self.hidden, -torch.inf).softmax(-1)
        attended = weights @ values + weights.detach().gather(-1, self.own) @ (v - v.detach())
        return attended.transpose(1, 2).flatten(0, 1).index_select(0, self.slots)

    def _padded(self, x: Tensor) -> Tensor:
        padded = x.new_zeros(self.rows * self.most, *x.shape[1:]).index_copy(0, self.slots, x)
        return padded.unflatten(0, (self.rows, self.most))
