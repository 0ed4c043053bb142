"""Boolean masks that mark the parts of a sample."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def spans(shape: Sequence[int], ranges: Sequence[tuple[int, int]], dim: int = 0) -> Tensor:
    """Masks over a sample of `shape`: one for each (first, one past the last) along `dim`."""
    masks = torch.zeros(len(ranges), *shape, dtype=torch.bool)
    for mask, (first, last) in zip(masks, ranges):
        if not 0 <= first < last <= shape[dim]:
            raise ValueError(f"the span ({first}, {last}) is empty or not within {shape[dim]}")
        mask.narrow(dim, first, last - first).fill_(True)
    return masks


def patches(shape: Sequence[int], size: int, stride: int | None = None) -> Tensor:
    """Square patches over the last two dimensions, row by row. Edge patches may be smaller."""
    *channels, height, width = shape
    step = stride or size

    def bands(length: int, dim: int) -> Tensor:
        count = max(math.ceil((length - size) / step), 0) + 1
        starts = range(0, min(count * step, length), step)
        return spans((height, width), [(first, min(first + size, length)) for first in starts], dim)

    plane = (bands(height, 0)[:, None] & bands(width, 1)).flatten(0, 1)
    # The channels share the plane's memory.
    return plane.view(-1, *[1] * len(channels), height, width).expand(-1, *shape)


def channel_axis(masks: Tensor, unit: int, channel_dim: int | None) -> int:
    """The dimension of one sample that must come last, so that each unit's coordinates adjoin."""
    shape = masks.shape[1:]
    last = len(shape) - 1
    if channel_dim is not None:
        if not -len(shape) <= channel_dim <= last or unit not in (1, shape[channel_dim]):
            raise ValueError(f"channel_dim and unit do not fit a sample of shape {tuple(shape)}")
        return channel_dim % len(shape)
    if unit == 1:
        return last
    axes = {axis for axis, size in enumerate(shape) if size == unit}
    if unit in (math.prod(shape[first:]) for first in range(len(shape))):
        axes.add(last)
    if len(axes) > 1:  # a part holds whole units, so it does not vary along their channels
        axes = {axis for axis in axes if _is_uniform(masks, 1 + axis)}
    elif not axes and unit > 0 and shape[last] % unit == 0:
        axes = {last}
    if len(axes) != 1:
        raise ValueError(
            f"unit={unit} does not tell which dimension of {tuple(shape)} holds the channels;"
            " give channel_dim"
        )
    return axes.pop()


def _is_uniform(masks: Tensor, dim: int) -> bool:
    return torch.equal(masks.all(dim), masks.any(dim))
