"""Running a flow backwards, from data to noise."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from lsf.core.field import VectorField
from lsf.core.parts import Parts
from lsf.core.probes import Probes, Responder
from lsf.core.solvers import STAGES, Solver, is_euler, trace_reads
from lsf.core.traces import LocalTraceEstimator, TraceEstimator
from lsf.core.trajectory import Trajectory


@torch.no_grad()
def whiten(
    field: VectorField,
    x: Tensor,
    parts: Parts,
    times: Sequence[float],
    probes: Probes | None = None,
    solver: Solver = "euler",
) -> Trajectory:
    """Follow `field` from `x` down `times`. The whole state moves; the record is sealed to `parts`.

    `euler_ideal` takes from theory what flow matching on straight paths must give at the two ends:
    v(x, 1) = x, and a Jacobian of -I at t = 0. That saves three passes.
    """
    if probes and (probes.count or probes.directions) and torch.is_inference_mode_enabled():
        raise RuntimeError("probes need autograd: leave inference mode")
    stages = STAGES[solver]
    ideal = solver == "euler_ideal"
    estimator = _estimator(parts, probes, times, solver)
    responder = Responder(parts, probes) if probes and probes.directions else None
    path = [parts.select(x)]
    responses = [responder(field, x, times[0])] if responder else []

    for step, (start, end) in enumerate(pairwise(times)):
        velocity = mean_velocity = torch.zeros_like(x)
        for along, weight in stages:
            point = x + along * (end - start) * velocity
            t = start + along * (end - start)
            # Euler reads a step's trace where the next step begins.
            if estimator and weight and (step or not is_euler(solver)):
                velocity = estimator(field, point, t)
            else:
                velocity = point if ideal and not step else field(point, t)
            mean_velocity = mean_velocity + weight * velocity
        x = x + (end - start) * mean_velocity
        path.append(parts.select(x))
        if responder:
            responses.append(responder(field, x, end))

    grid = torch.tensor(times, dtype=torch.float64, device=x.device)
    trace = None
    if estimator:
        if solver == "euler":
            estimator(field, x, times[-1])
        reads = torch.cat([estimator.traces(), -parts.size[None]]) if ideal else estimator.traces()
        weights = grid.new_tensor([stage.weight for stage in stages if stage.weight])
        trace = weights @ reads.unflatten(0, (-1, len(weights)))
    stacked = torch.stack(responses) if responder else None
    return Trajectory(parts, grid, torch.stack(path), trace, stacked)


def _estimator(
    parts: Parts, probes: Probes | None, times: Sequence[float], solver: Solver
) -> TraceEstimator | None:
    if not (probes and probes.count):
        return None
    kind = LocalTraceEstimator if probes.noise == "local" else TraceEstimator
    return kind(parts, probes, [read.share for read in trace_reads(times, solver)])
