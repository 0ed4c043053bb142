"""The method's front door, for any flow and any sample."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import default_collate

from lsf.core.denoising import DENOISING_TIMES, denoising_error
from lsf.core.diagnosis import Diagnosis, Placement
from lsf.core.field import VectorField
from lsf.core.masks import channel_axis
from lsf.core.method import Method
from lsf.core.metrics import NEAR_NOISE, Metric, Window, measure, with_relative
from lsf.core.parts import Parts
from lsf.core.probes import Noise, Probes
from lsf.core.signals import signals, with_null
from lsf.core.solvers import Solver
from lsf.core.whitening import whiten

Velocity = Callable[..., Tensor]  # of a batch, a scalar time and, if there are any, conditions
Conditions = Tensor | Sequence[Any] | Mapping[str, Tensor | Sequence[Any]]


def diagnose(
    velocity: Velocity,
    x: Tensor | Sequence[Tensor],
    parts: Tensor | Sequence[Tensor],
    *,
    null: Velocity | None = None,
    conditions: Conditions | None = None,
    batch_size: int | None = None,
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
    channel_dim: int | None = None,
    metrics: Sequence[Metric] = (),
    seed: int = 0,
) -> Diagnosis:
    """Score each part of each sample.

    Args:
        velocity: dx/dt, called as `velocity(x, t)` with a batch and a scalar tensor, or as
            `velocity(x, t, conditions)`. It must treat samples independently.
        x: (samples, *shape), or a list of samples of any shapes.
        parts: (parts, *shape) boolean masks, which may overlap; or such masks for each sample.
            See `spans` and `patches`.
        null: The velocity without its condition, called likewise. It adds `_rel` and `denoise`.
        conditions: One for each sample: a tensor, a list, or a dictionary of those. The velocity
            gets its batch's share.
        batch_size: The most samples in one call; by default, all that have one shape.
        noise_time: The model's own time at noise.
        data_time: Its time at data. Results always use 0 for noise and 1 for data.
        steps: ODE steps.
        sway: Below 0, the steps are denser near noise.
        solver: The ODE solver. `euler_ideal` suits only flow matching on straight paths from
            independent noise.
        probes: Hutchinson probes for each step; 0 gives no `ll`.
        noise: Their distribution, or `exact` for one backward pass per coordinate.
        directions: Directional derivatives for `rdd`, `alpha` and `beta`.
        window: The flow times that the `*_window` scores cover.
        unit: The channels in one frame or pixel. `ll`, `prior` and `rad` are per unit, and `alpha`
            compares neighbouring units.
        channel_dim: The dimension of one sample that holds those channels. It implies `unit`.
        metrics: Further functions of a `Trajectory`, each giving one score for each part.
        seed: For the probes.
    """
    method = Method(
        steps,
        sway,
        solver,
        probes=probes,
        noise=noise,
        directions=directions,
        window=window,
        seed=seed,
    )
    if not len(x) or not all(sample.is_floating_point() for sample in x):
        raise ValueError("x must be a batch or a list of samples of floats")
    if noise_time == data_time or (batch_size is not None and batch_size < 1):
        raise ValueError("the two times must differ, and batch_size must be at least 1")
    placements = _place(x, parts, unit, channel_dim)
    given = _per_sample(conditions, len(x))

    order = []
    scores: dict[str, list[Tensor]] = defaultdict(list)
    curves: dict[str, list[Tensor]] = defaultdict(list)
    for members in _batches(x, placements, given, batch_size or len(x)):
        batch = _SampleBatch(
            samples=torch.stack([x[i].detach() for i in members]),
            placements=[placements[i] for i in members],
            arguments=default_collate([given[i] for i in members]),
            noise_time=noise_time,
            data_time=data_time,
        )
        batch_scores, batch_curves = batch.diagnose(velocity, null, method, metrics)
        sizes = [len(placements[i].parts) for i in members]
        order += members
        for name, values in batch_scores.items():
            scores[name] += values.split(sizes)
        for name, values in batch_curves.items():
            curves[name] += values.T.split(sizes)

    def table(rows: list[Tensor]) -> Tensor:
        return pad_sequence(rows, True, torch.nan)[torch.tensor(order).argsort()]

    return Diagnosis(
        {name: table(rows) for name, rows in scores.items()},
        {name: table(rows) for name, rows in curves.items()},
        torch.tensor(method.times),
        solver,
        placements,
    )


@dataclass
class _SampleBatch:
    """Samples of one shape. The core sees them with channels last, in at least single precision."""

    samples: Tensor
    placements: list[Placement]
    arguments: Sequence[Any]
    noise_time: float
    data_time: float

    def __post_init__(self) -> None:
        self.channels = 1 + self.placements[0].channel_axis
        precise = torch.promote_types(self.samples.dtype, torch.float32)
        self.state = self.samples.movedim(self.channels, -1).to(precise).contiguous()
        own_parts = [place.parts for place in self.placements]
        self.parts = Parts.in_rows(own_parts, self.state[0].numel())

    def field(self, model: Velocity) -> VectorField:
        span = self.data_time - self.noise_time

        def canonical(state: Tensor, t: float) -> Tensor:
            x = state.movedim(-1, self.channels).to(self.samples.dtype).contiguous()
            velocity = model(x, state.new_full((), self.noise_time + span * t), *self.arguments)
            return span * velocity.to(state.dtype).movedim(self.channels, -1)

        return canonical

    def diagnose(
        self, velocity: Velocity, null: Velocity | None, method: Method, metrics: Sequence[Metric]
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Scores (parts,) and signals (steps, parts)."""
        seeds = [f"{method.seed}/{i}" for place in self.placements for i in range(len(place.parts))]
        probes = Probes(seeds, method.probes, method.noise, method.directions)

        def run(model: Velocity) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
            field = self.field(model)
            trajectory = whiten(field, self.state, self.parts, method.times, probes, method.solver)
            return measure(trajectory, method.window, metrics), signals(trajectory)

        scores, curves = run(velocity)
        if null is None:
            return scores, curves
        null_scores, null_curves = run(null)
        contrast = self.error(null, method.seed) - self.error(velocity, method.seed)
        scores = with_relative(scores, null_scores) | {"denoise": contrast}
        return scores, with_null(curves, null_curves)

    def error(self, model: Velocity, seed: int) -> Tensor:
        shape = len(DENOISING_TIMES), 1, *self.state.shape[1:]
        noise = torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(self.state)
        return denoising_error(self.field(model), self.state, self.parts, DENOISING_TIMES, noise)


def _place(
    x: Tensor | Sequence[Tensor],
    parts: Tensor | Sequence[Tensor],
    unit: int,
    channel_dim: int | None,
) -> list[Placement]:
    shared = isinstance(parts, Tensor) and parts.ndim <= x[0].ndim + 1
    all_masks = [parts] * len(x) if isinstance(parts, Tensor) and shared else list(parts)
    if len(all_masks) != len(x):
        raise ValueError(f"there are {len(x)} samples, and parts for {len(all_masks)}")
    placements: list[Placement] = []
    for sample, masks in zip(x, all_masks):
        if masks.dtype != torch.bool or masks.shape[1:] != sample.shape or not len(masks):
            shape = f"(parts, *{tuple(sample.shape)})"
            raise ValueError(f"parts must be boolean masks of shape {shape}, one sample's shape")
        if shared and placements:
            placements.append(placements[0])
            continue
        axis = channel_axis(masks, unit, channel_dim)
        moved = masks.movedim(1 + axis, -1)
        width = unit if channel_dim is None else sample.shape[axis]
        own = Parts.from_masks(moved, width).to(sample.device)
        placements.append(Placement(own, moved.shape[1:], axis))
    return placements


def _per_sample(conditions: Conditions | None, samples: int) -> list[list[Any]]:
    """Each sample's further arguments to the velocity."""
    if conditions is None:
        return [[]] * samples
    columns = conditions.values() if isinstance(conditions, Mapping) else [conditions]
    if any(len(column) != samples for column in columns):
        raise ValueError(f"conditions must have one entry for each of the {samples} samples")
    if isinstance(conditions, Mapping):
        return [[dict(zip(conditions, entries))] for entries in zip(*columns)]
    return [[entry] for entry in conditions]


def _batches(
    x: Tensor | Sequence[Tensor], placements: list[Placement], given: list[list[Any]], size: int
) -> Iterator[list[int]]:
    """Only samples and conditions of one shape go together, so that none is padded."""
    groups = defaultdict(list)
    for i, sample in enumerate(x):
        groups[sample.shape, placements[i].channel_axis, _shapes(given[i])].append(i)
    for members in groups.values():
        for first in range(0, len(members), size):
            yield members[first : first + size]


def _shapes(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return tuple(map(_shapes, value))
    return tuple(getattr(value, "shape", ()))
