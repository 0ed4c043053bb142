"""The record of one whitening, sealed to its parts."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from lsf.core.parts import Parts


@dataclass(frozen=True)
class Trajectory:
    """The paths of many parts, side by side. Step i runs from `times[i]` down to `times[i + 1]`.

    `parts.sum`, `parts.norm` and `parts.cosine` reduce coordinates to one value for each part.
    """

    parts: Parts
    times: Tensor  # (steps + 1,)
    path: Tensor  # (steps + 1, coordinates), from the data to its latent
    trace: Tensor | None = None  # (steps, parts)
    responses: Tensor | None = None  # (steps + 1, directions, coordinates)

    @cached_property
    def dt(self) -> Tensor:
        return -self.times.diff()

    @cached_property
    def moves(self) -> Tensor:
        return -self.path.diff(dim=0)

    @cached_property
    def speed(self) -> Tensor:
        return self.parts.norm(self.moves) / self.dt[:, None]

    @cached_property
    def cosine(self) -> Tensor:
        """cos(x(t) - x(0), x(1) - x(0)) at the data-side end of each step."""
        offsets = self.path[:-1] - self.path[-1]
        return self.parts.cosine(offsets, offsets[0])

    def overlap(self, window: tuple[float, float]) -> Tensor:
        """How much of each step's time lies in the window."""
        return -self.times.clamp(*window).diff()
