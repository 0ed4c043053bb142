"""The DiT's shape, and all that a pass needs to know of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lsf.nn.attention import Attention
from lsf.nn.ragged import Ragged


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
    """For the convolutions, the rows lie on one line with enough zeros between them."""

    def __init__(self, lengths: Sequence[int], shape: Shape, device: torch.device) -> None:
        self.ragged = ragged = Ragged(lengths, device)
        self.attend = Attention(ragged, shape.reach)
        self.rotation = _rotation(ragged.position, shape)
        gap = shape.kernel // 2
        self.on_line = torch.arange(ragged.frames, device=device) + gap * ragged.row
        line = torch.zeros(_rounded(ragged.frames + gap * ragged.rows), 1, device=device)
        self.filled = line.index_fill(0, self.on_line, 1).bool()

    def spread(self, x: Tensor) -> Tensor:
        return x.new_zeros(len(self.filled), x.shape[1]).index_copy(0, self.on_line, x)


def _rounded(frames: int) -> int:
    """Up by at most 3%, so that convolutions meet few lengths, each of which they must plan."""
    step = 2 ** max(frames.bit_length() - 6, 0)
    return -(-frames // step) * step


def _rotation(position: Tensor, shape: Shape) -> Tensor:
    """(frames, heads or 1, half a head's channels, 2) of cosines and sines."""
    device = position.device
    channels = shape.width // shape.heads
    frequencies = 10_000 ** -(torch.arange(0, channels, 2, device=device) / channels)
    angles = position[:, None, None] * frequencies
    if shape.rotary_heads:
        angles = angles * (torch.arange(shape.heads, device=device) < shape.rotary_heads)[:, None]
    return torch.stack([angles.cos(), angles.sin()], -1)
