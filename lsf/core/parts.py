"""Sub-spaces of a state, and sums over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import torch
from torch import Tensor


@dataclass(frozen=True)
class Parts:
    """Any number of sub-spaces of one state, as a list of coordinates. Parts may overlap.

    A *unit* is a run of `width` consecutive coordinates of the flat state, such as a frame.
    A *row* is a block of the state that the field couples to no other, such as one sample.
    """

    index: Tensor  # (coordinates,) into the flattened state, ordered by part
    owner: Tensor  # (coordinates,) the part of each
    row: Tensor  # (parts,) in ascending order
    width: int

    @classmethod
    def from_masks(cls, masks: Tensor, width: int = 1) -> "Parts":
        """One part for each of `masks` (parts, *state shape), all in one row."""
        indices = [mask.flatten().nonzero()[:, 0] for mask in masks]
        sizes = torch.tensor([len(index) for index in indices], device=masks.device)
        if not sizes.all():
            raise ValueError("every part needs at least one coordinate")
        index = torch.cat(indices)
        owner = torch.repeat_interleave(sizes)
        return cls(index, owner, owner.new_zeros(len(masks)), width)

    @classmethod
    def from_spans(
        cls, spans: Tensor, row: Tensor, width: int, device: torch.device | None = None
    ) -> "Parts":
        """One part for each (first unit, one past the last) of `spans`, built on `device`."""
        total = int(spans.diff().sum()) * width
        first, last = (spans * width).to(device).T
        owner = torch.repeat_interleave(last - first, output_size=total)
        shift = last - (last - first).cumsum(0)
        return cls(
            torch.arange(total, device=owner.device) + shift[owner], owner, row.to(device), width
        )

    @classmethod
    def in_rows(cls, rows: Sequence["Parts"], size: int) -> "Parts":
        """Each entry's parts in a row of its own, of `size` coordinates."""
        firsts = accumulate(map(len, rows), initial=0)
        index = torch.cat([parts.index + row * size for row, parts in enumerate(rows)])
        owner = torch.cat([parts.owner + first for parts, first in zip(rows, firsts)])
        row = torch.cat([parts.row + row for row, parts in enumerate(rows)])
        return cls(index, owner, row, rows[0].width)

    def __len__(self) -> int:
        return len(self.row)

    def to(self, device: torch.device) -> "Parts":
        return Parts(self.index.to(device), self.owner.to(device), self.row.to(device), self.width)

    def select(self, state: Tensor) -> Tensor:
        """K_S x for every part."""
        return state.reshape(-1)[self.index]

    def embed(self, values: Tensor, like: Tensor) -> Tensor:
        """A state that is zero outside the parts."""
        flat = like.new_zeros(like.numel())
        return flat.index_add_(0, self.index, values.to(like.dtype)).view(like.shape)

    def sum(self, values: Tensor) -> Tensor:
        """(..., coordinates) to (..., parts), in double precision."""
        return sum_by(values, self.owner, len(self))

    def norm(self, values: Tensor) -> Tensor:
        """(..., coordinates) to the Euclidean length (..., parts) within each part."""
        return self.sum(values.square()).sqrt()

    def cosine(self, a: Tensor, b: Tensor) -> Tensor:
        return self.sum(a * b) / (self.norm(a) * self.norm(b)).clamp(min=1e-30)

    @cached_property
    def size(self) -> Tensor:
        return self.sum(torch.ones_like(self.index))

    @property
    def units(self) -> Tensor:
        return self.size / self.width


def sum_by(values: Tensor, group: Tensor, groups: int) -> Tensor:
    totals = values.new_zeros(*values.shape[:-1], groups, dtype=torch.float64)
    return totals.index_add_(-1, group, values.double())


def rank_within(group: Tensor) -> Tensor:
    """Each entry's position among its equals, for an ascending `group`."""
    return torch.arange(len(group), device=group.device) - torch.searchsorted(group, group)
