"""The settings that decide which quantity is computed."""

from dataclasses import dataclass
from typing import Literal

from datamodules.records import InputError
from lsf.core.field import sway_grid
from lsf.core.metrics import NEAR_NOISE, check_window
from lsf.core.probes import Noise
from lsf.core.traces import CHECKS, local_probes
from lsf.core.whitening import STAGES, Solver, trace_reads

Context = Literal["per_segment", "interleaved", "shared"]
LIMITS = {"steps": (1, 1024), "probes": (0, 1024), "directions": (0, 64), "stride": (1, 1024)}


@dataclass(frozen=True)
class Method:
    steps: int = 4
    sway: float = -1.0
    solver: Solver = "euler"
    context: Context = "shared"
    stride: int = 3
    probes: int = 1
    noise: Noise = "rademacher"
    directions: int = 0
    window: tuple[float, float] = NEAR_NOISE
    denoise: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(f"{name} must be between {least} and {most}, not {getattr(self, name)}")
        try:
            trace_reads(self.times, self.solver)
            check_window(self.window)
        except ValueError as error:
            raise InputError(str(error)) from error

    @property
    def times(self) -> list[float]:
        return sway_grid(self.steps, self.sway)

    @property
    def most_trajectories(self) -> int | None:
        """For one recording under one condition; None is one for each segment."""
        return {"per_segment": None, "interleaved": self.stride, "shared": 1}[self.context]

    def groups(self, segments: int) -> list[range]:
        """The segments that are masked together and share a trajectory."""
        count = min(self.most_trajectories or segments, segments)
        return [range(first, segments, count) for first in range(count)]

    def passes(self, segments: list[int]) -> int:
        """Forward and backward passes over whole utterances that whitening takes, given each one's segments."""
        reads = trace_reads(self.times, self.solver) if self.probes else []
        forward = self.steps * len(STAGES[self.solver]) + {"euler": bool(reads), "euler_ideal": -1}.get(self.solver, 0)
        trajectories = sum(len(self.groups(count)) for count in segments)
        if self.noise != "local":
            return 2 * trajectories * (forward + self.probes * len(reads))
        # The local passes of all an utterance's trajectories cover it at most once.
        local = sum(1 + local_probes(self.probes, t) for t, _ in reads)
        return 2 * (trajectories * (forward + min(CHECKS, len(reads))) + len(segments) * local)
