"""How well a field denoises each part, with no ODE."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lsf.core.field import VectorField
from lsf.core.parts import Parts

DENOISING_TIMES = (0.05, 0.1, 0.2, 0.3)


@torch.no_grad()
def denoising_error(
    field: VectorField, x: Tensor, parts: Parts, times: Sequence[float], noise: Tensor
) -> Tensor:
    """|x - e - v(t x + (1 - t) e, t)|² per unit, averaged over `times` with weights t / (1 - t).

    `noise` holds one e for each time. The denoising contrast is this error without the condition
    minus the error with it, under the same noise.
    """
    weights = [t / (1 - t) for t in times]
    errors = []
    for t, e, weight in zip(times, noise, weights):
        miss = x - e - field(t * x + (1 - t) * e, t)
        errors.append(weight * parts.select(miss).square())
    return parts.sum(torch.stack(errors).sum(0)) / sum(weights) / parts.units
