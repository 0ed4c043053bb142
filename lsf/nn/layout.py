"""Rows of any lengths packed end to end with no padding, and attention within each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor
from torch.nn import functional as F

from lsf.nn.attention import banded_attention, split_heads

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
    """Where the rows lie among the packed frames. Neighbours of equal length form a dense batch."""

    def __init__(self, lengths: Sequence[int], shape: Shape, device: torch.device) -> None:
        self.shape = shape
        self.groups = [(len(list(same)), length) for length, same in groupby(lengths)]
        rotation = _rotation(max(lengths), shape, device)
        self.rotation = torch.cat([rotation[:length] for length in lengths])

    def batches(self, x: Tensor) -> Iterator[Tensor]:
        """Packed (frames, ...) as (rows, length, ...) views."""
        sizes = [rows * length for rows, length in self.groups]
        blocks = x.split(sizes) if len(sizes) > 1 else [x]
        return (block.unflatten(0, group) for block, group in zip(blocks, self.groups))

    def each(self, function: Callable[..., Tensor], *packed: Tensor) -> Tensor:
        """Apply `function` to every dense batch, so that no row sees another."""
        out = [function(*batches).flatten(0, 1) for batches in zip(*map(self.batches, packed))]
        return torch.cat(out) if len(out) > 1 else out[0]

    def attend(self, qkv: Tensor, memory: Memory | None = None) -> Tensor:
        """Attention within each row. The keys and values are added to `memory`."""
        q, k, v = split_heads(qkv.flatten(0, -2), self.shape.heads, self.rotation)
        if memory is not None:
            memory.append((k.detach(), v.detach()))
        return self.each(self._attend_batch, q, k, v).reshape(*qkv.shape[:-1], -1)

    def _attend_batch(self, *qkv: Tensor) -> Tensor:
        q, k, v = (part.transpose(1, 2) for part in qkv)
        if self.shape.reach:
            return banded_attention(q, k, v, self.shape.reach).transpose(1, 2)
        return F.scaled_dot_product_attention(q, k, v).transpose(1, 2)


def _rotation(length: int, shape: Shape, device: torch.device) -> Tensor:
    """(length, heads or 1, half a head's channels) of unit complex numbers."""
    channels = shape.width // shape.heads
    frequencies = 10_000 ** -(torch.arange(0, channels, 2, device=device) / channels)
    angles = torch.arange(length, device=device)[:, None, None] * frequencies
    if shape.rotary_heads:
        angles = angles * (torch.arange(shape.heads, device=device) < shape.rotary_heads)[:, None]
    return torch.polar(torch.ones_like(angles), angles)
