"""The method's front door, for any flow and any sample."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lsf.core.denoising import DENOISING_TIMES, denoising_error
from lsf.core.field import VectorField, sway_grid
from lsf.core.metrics import NEAR_NOISE, Window, check_window, metrics, with_relative
from lsf.core.parts import Parts
from lsf.core.probes import Noise, Probes
from lsf.core.signals import signals
from lsf.core.whitening import Solver, whiten

Velocity = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Diagnosis:
    scores: dict[str, Tensor]  # (samples, parts); higher is more typical
    signals: dict[str, Tensor]  # (samples, parts, steps), from data to noise
    times: Tensor  # (steps + 1,), from 1 (data) to 0 (noise)
    masks: Tensor

    def heat_map(self, metric: str) -> Tensor:
        """Each coordinate's mean score over the parts that hold it, in the shape of the samples."""
        masks = self.masks.double()
        return torch.tensordot(self.scores[metric], masks, 1) / masks.sum(0)


def diagnose(
    velocity: Velocity,
    x: Tensor,
    parts: Tensor,
    *,
    null: Velocity | None = None,
    noise_time: float = 0.0,
    data_time: float = 1.0,
    steps: int = 32,
    sway: float = -1.0,
    solver: Solver = "euler",
    probes: int = 1,
    noise: Noise = "rademacher",
    directions: int = 0,
    window: Window = NEAR_NOISE,
    unit: int = 1,
    seed: int = 0,
) -> Diagnosis:
    """Score each part of each sample in the batch `x`.

    Args:
        velocity: dx/dt as a function of a batch and a scalar tensor t. It must treat samples independently.
        x: (samples, *shape).
        parts: (parts, *shape) boolean masks, which may overlap; see `spans` and `patches`.
        null: The velocity without its condition. It adds the `_rel` scores and `denoise`.
        noise_time: The model's own time at noise.
        data_time: Its time at data. Results always use 0 for noise and 1 for data.
        steps: ODE steps.
        sway: Below 0, the steps are denser near noise.
        solver: The ODE solver. `euler_ideal` suits only flow matching on straight paths from independent noise.
        probes: Hutchinson probes for each step; 0 gives no `ll`.
        noise: Their distribution, or `exact` for one backward pass per coordinate.
        directions: Directional derivatives for `rdd`, `alpha` and `beta`.
        window: The flow times that the `*_window` scores cover.
        unit: Consecutive coordinates in one frame or pixel. `ll`, `prior` and `rad` are per unit.
        seed: For the probes.
    """
    if parts.dtype != torch.bool or parts.shape[1:] != x.shape[1:] or not len(parts):
        raise ValueError(f"parts must be boolean masks of shape (parts, *{tuple(x.shape[1:])}), one sample's shape")
    if not x.is_floating_point() or not len(x) or noise_time == data_time or min(probes, directions) < 0:
        raise ValueError("x must be a batch of floats, the two times must differ, and counts cannot be negative")
    check_window(window)
    masks, span = parts.to(x.device), data_time - noise_time
    batch = Parts.from_masks(masks, unit).repeated(len(x), masks[0].numel())
    times = sway_grid(steps, sway)
    seeds = [f"{seed}/{part}" for part in range(len(masks))] * len(x)

    def canonical(model: Velocity) -> VectorField:
        return lambda state, t: span * model(state, state.new_full((), noise_time + span * t))

    def run(model: Velocity) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        trajectory = whiten(
            canonical(model), x.detach(), batch, times, Probes(seeds, probes, noise, directions), solver
        )
        return metrics(trajectory, window), signals(trajectory)

    scores, curves = run(velocity)
    if null is not None:
        null_scores, null_curves = run(null)
        drawn = torch.randn(len(DENOISING_TIMES), 1, *x.shape[1:], generator=torch.Generator().manual_seed(seed))
        errors = [denoising_error(canonical(f), x, batch, DENOISING_TIMES, drawn.to(x)) for f in (null, velocity)]
        scores = with_relative(scores, null_scores) | {"denoise": errors[0] - errors[1]}
        curves |= {f"{name}_null": values for name, values in null_curves.items()}
    return Diagnosis(
        {name: values.view(len(x), -1) for name, values in scores.items()},
        {name: values.T.reshape(len(x), -1, steps) for name, values in curves.items()},
        torch.tensor(times),
        masks,
    )


def spans(shape: Sequence[int], ranges: Sequence[tuple[int, int]], dim: int = 0) -> Tensor:
    """Masks over a sample of `shape`: one for each (first, one past the last) along `dim`."""
    masks = torch.zeros(len(ranges), *shape, dtype=torch.bool)
    for mask, (first, last) in zip(masks, ranges):
        if not 0 <= first < last <= shape[dim]:
            raise ValueError(f"the span ({first}, {last}) is empty or not within {shape[dim]}")
        mask.narrow(dim, first, last - first).fill_(True)
    return masks


def patches(shape: Sequence[int], size: int, stride: int | None = None) -> Tensor:
    """Masks of square patches over the last two dimensions, row by row. Patches at the edges may be smaller."""
    step = stride or size

    def bands(dim: int) -> Tensor:
        count = max(math.ceil((shape[dim] - size) / step), 0) + 1
        starts = range(0, min(count * step, shape[dim]), step)
        return spans(shape, [(first, min(first + size, shape[dim])) for first in starts], dim)

    return (bands(-2)[:, None] & bands(-1)).flatten(0, 1)
