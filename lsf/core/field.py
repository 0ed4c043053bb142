"""Vector fields and time grids. Flow time is 0 at noise and 1 at data."""

import math
from collections.abc import Callable

from torch import Tensor

# From a state and a time to a velocity; conditions are closed over.
VectorField = Callable[[Tensor, float], Tensor]
# The velocity, and a function that gives it again on the parts alone, with a cheaper Jacobian.
LocalField = Callable[[Tensor, float], tuple[Tensor, Callable[[Tensor], Tensor]]]


def sway_grid(steps: int, sway: float = -1.0) -> list[float]:
    """Times from 1 to 0: t = u + sway (cos(πu/2) - 1 + u). Negative sway is denser near noise."""
    if steps < 1:
        raise ValueError(f"steps must be at least 1, not {steps}")
    if not -1 <= sway <= 2 / (math.pi - 2):
        raise ValueError(f"sway must be between -1 and 1.75, or time runs backwards; got {sway}")
    inner = (i / steps for i in range(steps - 1, 0, -1))
    return [1.0, *(u + sway * (math.cos(math.pi / 2 * u) - 1 + u) for u in inner), 0.0]
