"""Rows of any lengths, packed end to end with no padding."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F


class Ragged:
    """Where the rows lie. It takes the same few operations, whatever their lengths."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.rows = len(lengths)
        self.longest = max(lengths)
        self.frames = sum(lengths)
        self.lengths = torch.tensor(lengths).to(device)
        self.edges = F.pad(self.lengths.cumsum(0), (1, 0))
        self.row = torch.repeat_interleave(self.lengths, output_size=self.frames)
        self.position = torch.arange(self.frames, device=device) - self.edges[self.row]

    @property
    def is_even(self) -> bool:
        return self.frames == self.rows * self.longest

    @cached_property
    def present(self) -> Tensor:
        """(rows, longest): False in the padding."""
        return torch.arange(self.longest, device=self.row.device) < self.lengths[:, None]

    @cached_property
    def sources(self) -> Tensor:
        """(rows, longest): the packed frame in each place. Padding repeats a row's last."""
        places = torch.arange(self.longest, device=self.row.device)
        return self.edges[:-1, None] + places.minimum(self.lengths[:, None] - 1)

    @cached_property
    def _places(self) -> Tensor:
        return self.row * self.longest + self.position

    def padded(self, x: Tensor) -> Tensor:
        """(frames, ...) as (rows, longest, ...)."""
        flat = x if self.is_even else x.index_select(0, self.sources.flatten())
        return flat.unflatten(0, (self.rows, self.longest))

    def packed(self, x: Tensor) -> Tensor:
        flat = x.flatten(0, 1)
        return flat if self.is_even else flat.index_select(0, self._places)
