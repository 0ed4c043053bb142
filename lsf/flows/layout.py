"""Rows of any lengths packed end to end with no padding, and attention within each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor
from torch.nn import functional as F

Memory = list[tuple[Tensor, Tensor]]  # keys and values, (frames, heads, channels), of each block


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
    def margin(self) -> int:
        """How many frames away a frame still affects the position embedding."""
        return 2 * (self.kernel // 2)

    @property
    def receptive_field(self) -> int | None:
        """How many frames away a frame still affects the velocity."""
        return self.reach and self.reach * self.depth + self.margin


class Layout:
    """Where the rows lie among the packed frames. Neighbours of equal length form one dense batch."""

    def __init__(self, lengths: Sequence[int], shape: Shape, device: torch.device) -> None:
        self.shape, self.groups = shape, [(len(list(same)), length) for length, same in groupby(lengths)]
        head, position = shape.width // shape.heads, torch.arange(max(lengths), device=device)
        angles = position[:, None] * 10_000 ** -(torch.arange(0, head, 2, device=device) / head)
        turned = torch.arange(shape.heads, device=device) < (shape.rotary_heads or shape.heads)
        angles = angles[:, None] * turned[:, None] if shape.rotary_heads else angles[:, None]
        rotation = torch.polar(torch.ones_like(angles), angles)
        self.rotation = torch.cat([rotation[:length] for length in lengths])  # (frames, heads or 1, head / 2)

    def batches(self, x: Tensor) -> Iterator[Tensor]:
        """Packed (frames, ...) as (rows, length, ...) views."""
        blocks = x.split([rows * length for rows, length in self.groups]) if self.groups[1:] else [x]
        return (block.unflatten(0, group) for block, group in zip(blocks, self.groups))

    def each(self, function: Callable[..., Tensor], *packed: Tensor) -> Tensor:
        """Apply `function` to every dense batch, so that no row sees another."""
        out = [function(*batches).flatten(0, 1) for batches in zip(*map(self.batches, packed))]
        return torch.cat(out) if out[1:] else out[0]

    def attend(self, qkv: Tensor, memory: Memory | None = None) -> Tensor:
        """Attention within each row. The keys and values are added to `memory`."""
        q, k, v = split_heads(qkv.flatten(0, -2), self.shape.heads, self.rotation)
        if memory is not None:
            memory.append((k.detach(), v.detach()))
        return self.each(self._attend_batch, q, k, v).reshape(*qkv.shape[:-1], -1)

    def _attend_batch(self, *qkv: Tensor) -> Tensor:
        (q, k, v), reach = (part.transpose(1, 2) for part in qkv), self.shape.reach
        return (banded_attention(q, k, v, reach) if reach else F.scaled_dot_product_attention(q, k, v)).transpose(1, 2)


def split_heads(qkv: Tensor, heads: int, rotation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Queries, keys and values of shape (frames, heads, channels), the first two turned by their positions."""
    q, k, v = qkv.unflatten(-1, (3, heads, -1)).unbind(1)
    pairs = (torch.view_as_complex(part.float().unflatten(-1, (-1, 2))) for part in (q, k))
    q, k = (torch.view_as_real(pair * rotation).flatten(-2).to(v.dtype) for pair in pairs)
    return q, k, v.clone()  # a view would keep all of qkv alive for the backward pass


def banded_attention(q: Tensor, k: Tensor, v: Tensor, reach: int, block: int = 24) -> Tensor:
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
