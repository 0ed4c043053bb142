"""The ODE solvers, and the flow times at which each reads the field."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

Solver = Literal["euler", "euler_ideal", "midpoint", "rk4"]


class Stage(NamedTuple):
    """A point within a step, reached along the previous stage's velocity."""

    along: float
    weight: float


class TraceRead(NamedTuple):
    time: float
    share: float  # of the flow time, which this read stands for


STAGES: dict[Solver, list[Stage]] = {
    "euler": [Stage(0, 1)],
    "euler_ideal": [Stage(0, 1)],
    "midpoint": [Stage(0, 0), Stage(1 / 2, 1)],
    "rk4": [Stage(0, 1 / 6), Stage(1 / 2, 1 / 3), Stage(1 / 2, 1 / 3), Stage(1, 1 / 6)],
}


def is_euler(solver: Solver) -> bool:
    return solver.startswith("euler")


def trace_reads(times: Sequence[float], solver: Solver) -> list[TraceRead]:
    """Euler reads at a step's noise-side end, as the paper's authors do; others at stages."""
    if solver == "euler_ideal" and len(times) < 3:
        raise ValueError(
            "euler_ideal needs at least 2 steps, since its first does not use the flow"
        )
    stages = [Stage(1, 1)] if is_euler(solver) else STAGES[solver]
    reads = [
        TraceRead(start + stage.along * (end - start), stage.weight * (start - end))
        for start, end in pairwise(times)
        for stage in stages
        if stage.weight
    ]
    return reads[:-1] if solver == "euler_ideal" else reads


def forward_passes(steps: int, solver: Solver, traced: bool) -> int:
    passes = steps * len(STAGES[solver])
    if solver == "euler_ideal":
        return passes - 1
    return passes + (solver == "euler" and traced)


def signal_times(signal: str, times: Sequence[float], solver: Solver) -> list[float]:
    """The flow time at which each step's value of a signal was read."""
    data_side = list(times[:-1])
    noise_side = list(times[1:])
    middles = [(start + end) / 2 for start, end in pairwise(times)]
    return {
        "cosine": data_side,
        "speed": data_side if is_euler(solver) else middles,
        "trace": noise_side if is_euler(solver) else middles,
        "rdd": noise_side,
        "alpha": noise_side,
        "beta": data_side,  # Eq. 29 sets each time against the next one towards noise
    }[signal.removesuffix("_null")]
