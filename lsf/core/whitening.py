"""Running a flow backwards, from data to noise."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor

from lsf.core.field import VectorField
from lsf.core.parts import Parts
from lsf.core.probes import Probes, Responder
from lsf.core.traces import LocalTraceEstimator, TraceEstimator
from lsf.core.trajectory import Trajectory

Solver = Literal["euler", "euler_ideal", "midpoint", "rk4"]
# (how far along the step, weight) of each stage; a stage is reached along the previous one's velocity.
STAGES: dict[Solver, list[tuple[float, float]]] = {
    "euler": [(0, 1)],
    "euler_ideal": [(0, 1)],
    "midpoint": [(0, 0), (1 / 2, 1)],
    "rk4": [(0, 1 / 6), (1 / 2, 1 / 3), (1 / 2, 1 / 3), (1, 1 / 6)],
}


def trace_reads(times: Sequence[float], solver: Solver) -> list[tuple[float, float]]:
    """When the field's trace is read, and how much flow time each read stands for.

    Euler reads it at each step's noise-side end, as the paper's authors do. The others use their own stages.
    """
    if solver == "euler_ideal" and len(times) < 3:
        raise ValueError("euler_ideal needs at least 2 steps, since its first does not use the flow")
    stages = [(1, 1)] if solver.startswith("euler") else STAGES[solver]
    reads = [(a + along * (b - a), weight * (a - b)) for a, b in pairwise(times) for along, weight in stages if weight]
    return reads[:-1] if solver == "euler_ideal" else reads


@torch.no_grad()
def whiten(
    field: VectorField,
    x: Tensor,
    parts: Parts,
    times: Sequence[float],
    probes: Probes | None = None,
    solver: Solver = "euler",
) -> Trajectory:
    """Follow `field` from `x` down `times`. The whole state moves; only the record is sealed to `parts`.

    `euler_ideal` takes from theory what flow matching on straight paths must give at the two ends:
    v(x, 1) = x, and a Jacobian of -I at t = 0. That saves three passes.
    """
    if probes and (probes.count or probes.directions) and torch.is_inference_mode_enabled():
        raise RuntimeError("probes need autograd: leave inference mode (Trainer(inference_mode=False))")
    stages, lagged, ideal = STAGES[solver], solver.startswith("euler"), solver == "euler_ideal"
    shares, estimator = [share for _, share in trace_reads(times, solver)], None
    if probes and probes.count:
        estimator = (LocalTraceEstimator if probes.noise == "local" else TraceEstimator)(parts, probes, shares)
    responder = Responder(parts, probes) if probes and probes.directions else None
    grid = torch.tensor(times, dtype=torch.float64, device=x.device)
    path, responses = [parts.select(x)], [responder(field, x, times[0])] if responder else []

    for step, (start, end) in enumerate(pairwise(times)):
        velocity = mean_velocity = torch.zeros_like(x)
        for along, weight in stages:
            point, t = x + along * (end - start) * velocity, start + along * (end - start)
            if estimator and weight and (step or not lagged):
                velocity = estimator(field, point, t)
            else:
                velocity = point if ideal and not step else field(point, t)
            mean_velocity = mean_velocity + weight * velocity
        x = x + (end - start) * mean_velocity
        path.append(parts.select(x))
        if responder:
            responses.append(responder(field, x, end))

    trace = None
    if estimator:
        if solver == "euler":
            estimator(field, x, times[-1])
        reads = torch.cat([estimator.traces(), -parts.size[None]]) if ideal else estimator.traces()
        weights = grid.new_tensor([weight for _, weight in stages if weight])
        trace = weights @ reads.unflatten(0, (-1, len(weights)))
    return Trajectory(parts, grid, torch.stack(path), trace, torch.stack(responses) if responder else None)
