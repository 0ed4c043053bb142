"""The settings that decide which quantity is computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from lsf.core.field import sway_grid
from lsf.core.metrics import NEAR_NOISE, Window, check_window
from lsf.core.probes import Noise
from lsf.core.solvers import Solver, forward_passes, signal_times, trace_reads
from lsf.core.traces import CHECKS, local_probes

Context = Literal["per_segment", "interleaved", "shared", "unmasked"]
LIMITS = {"steps": (1, 1024), "probes": (0, 1024), "directions": (0, 64), "stride": (1, 1024)}
CHOICES = {"solver": Solver, "context": Context, "noise": Noise}


@dataclass(frozen=True)
class Method:
    """How to whiten. `Detector` takes the same settings and describes each."""

    steps: int = 4
    sway: float = -1.0
    solver: Solver = "euler"
    context: Context = "shared"
    stride: int = 3
    probes: int = 1
    noise: Noise = "rademacher"
    directions: int = 0
    window: Window = NEAR_NOISE
    denoise: bool = False
    seed: int = 0
    widen: bool = False

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            if not least <= (value := getattr(self, name)) <= most:
                raise ValueError(f"{name} must be between {least} and {most}, not {value}")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in get_args(choices):
                listed = ", ".join(get_args(choices))
                raise ValueError(f"{name} must be one of {listed}, not {value!r}")
        trace_reads(self.times, self.solver)
        check_window(self.window)

    @property
    def times(self) -> list[float]:
        return sway_grid(self.steps, self.sway)

    def signal_times(self, signal: str) -> list[float]:
        """The flow time at which each step's value of a signal is read."""
        return signal_times(signal, self.times, self.solver)

    @property
    def most_trajectories(self) -> int | None:
        """For one sample under one condition; None is one for each segment."""
        return {"per_segment": None, "interleaved": self.stride}.get(self.context, 1)

    def groups(self, segments: int) -> list[range]:
        """The segments that are masked together and share a trajectory."""
        count = min(self.most_trajectories or segments, segments)
        return [range(first, segments, count) for first in range(count)]

    def passes(self, segments: Sequence[int], coordinates: int = 0) -> int:
        """Forward and backward passes over whole samples, given the segments of each.

        The exact trace takes a probe for each of the `coordinates` in all those segments.
        """
        reads = trace_reads(self.times, self.solver) if self.probes else []
        trajectories = sum(len(self.groups(count)) for count in segments)
        forward = trajectories * forward_passes(self.steps, self.solver, traced=bool(reads))
        if self.noise == "exact":
            probing = coordinates * len(reads)
        elif self.noise == "local":
            # The local passes of all a sample's trajectories cover it at most once.
            local = sum(1 + local_probes(self.probes, read.time) for read in reads)
            probing = trajectories * min(CHECKS, len(reads)) + len(segments) * local
        else:
            probing = trajectories * self.probes * len(reads)
        return 2 * (forward + probing)
