"""Sub-spaces of a state, and sums over them."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class Parts:
    """Any number of boolean sub-spaces of one state, as a list of coordinates. Parts may overlap.

    A *unit* is a run of `width` consecutive coordinates of the flattened state, such as a frame.
    A *row* is a block of the state that the field does not couple to other rows, such as one sample.
    """

    index: Tensor  # (coordinates,) into the flattened state, ordered by part
    owner: Tensor  # (coordinates,) the part of each
    row: Tensor  # (parts,) in ascending order
    width: int

    @classmethod
    def from_masks(cls, masks: Tensor, width: int = 1) -> "Parts":
        """One part for each of `masks` (parts, *state shape), all in one row."""
        owner, index = masks.flatten(1).nonzero().T
        if len(owner.unique()) < len(masks):
            raise ValueError("every part needs at least one coordinate")
        return cls(index, owner, owner.new_zeros(len(masks)), width)

    @classmethod
    def from_spans(cls, spans: Tensor, row: Tensor, width: int) -> "Parts":
        """One part for each (first unit, one past the last) of `spans`."""
        sizes = (spans[:, 1] - spans[:, 0]) * width
        owner = torch.repeat_interleave(sizes)
        return cls(spans[owner, 0] * width + rank_within(owner), owner, row, width)

    def repeated(self, rows: int, size: int) -> "Parts":
        """The same parts in each of `rows` rows of `size` coordinates."""
        row = torch.arange(rows, device=self.index.device)[:, None]
        index, owner = (row * size + self.index).flatten(), (row * len(self) + self.owner).flatten()
        return Parts(index, owner, row.repeat_interleave(len(self)), self.width)

    def __len__(self) -> int:
        return len(self.row)

    def to(self, device: torch.device) -> "Parts":
        return Parts(self.index.to(device), self.owner.to(device), self.row.to(device), self.width)

    def select(self, state: Tensor) -> Tensor:
        """K_S x for every part."""
        return state.reshape(-1)[self.index]

    def embed(self, values: Tensor, like: Tensor) -> Tensor:
        """A state that is zero outside the parts."""
        return like.new_zeros(like.numel()).index_add_(0, self.index, values.to(like.dtype)).view(like.shape)

    def sum(self, values: Tensor) -> Tensor:
        """(..., coordinates) to (..., parts), in double precision."""
        return sum_by(values, self.owner, len(self))

    def norm(self, values: Tensor) -> Tensor:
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
