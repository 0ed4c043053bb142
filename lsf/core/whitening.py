"""Running a flow backwards, from data to noise."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor

from lsf.core.field import VectorField
from lsf.core.parts import Parts
from lsf.core.probes import Probes, Responder, TraceEstimator
from lsf.core.trajectory import Trajectory

Solver = Literal["euler", "midpoint", "rk4"]
# (how far along the step, weight) of each stage; a stage is reached along the previous one's velocity.
STAGES: dict[Solver, list[tuple[float, float]]] = {
    "euler": [(0, 1)],
    "midpoint": [(0, 0), (1 / 2, 1)],
    "rk4": [(0, 1 / 6), (1 / 2, 1 / 3), (1 / 2, 1 / 3), (1, 1 / 6)],
}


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

    Euler reads each step's trace at its noise-side end, as the paper's authors do. The other solvers
    integrate the trace with their own stages.
    """
    if probes and (probes.count or probes.directions) and torch.is_inference_mode_enabled():
        raise RuntimeError("probes need autograd: leave inference mode (Trainer(inference_mode=False))")
    stages, lagged = STAGES[solver], solver == "euler"
    reads = (len(times) - 1) * sum(weight > 0 for _, weight in stages)
    estimator = TraceEstimator(parts, probes, reads) if probes and probes.count else None
    responder = Responder(parts, probes) if probes and probes.directions else None
    grid = torch.tensor(times, dtype=torch.float64, device=x.device)
    path, traces = [parts.select(x)], []
    responses = [responder(field, x, times[0])] if responder else []

    for step, (start, end) in enumerate(pairwise(times)):
        velocity = mean_velocity = torch.zeros_like(x)
        trace = grid.new_zeros(len(parts))
        for along, weight in stages:
            point, t = x + along * (end - start) * velocity, start + along * (end - start)
            if estimator and weight and (step or not lagged):
                velocity, read = estimator(field, point, t)
                trace += weight * read
            else:
                velocity = field(point, t)
            mean_velocity = mean_velocity + weight * velocity
        x = x + (end - start) * mean_velocity
        path.append(parts.select(x))
        traces.append(trace)
        if responder:
            responses.append(responder(field, x, end))

    if estimator and lagged:
        traces = [*traces[1:], estimator(field, x, times[-1])[1]]
    return Trajectory(
        parts,
        grid,
        torch.stack(path),
        torch.stack(traces) if estimator else None,
        torch.stack(responses) if responder else None,
    )
