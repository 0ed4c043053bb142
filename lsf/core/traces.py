"""Estimates of the trace of the sealed Jacobian K J K along a trajectory."""

import math
import random
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from lsf.core.field import VectorField
from lsf.core.parts import Parts, rank_within
from lsf.core.probes import Probes, draw

CYCLE = 4  # consecutive Rademacher probes that share one draw
CHECKS = 3  # full backward passes that correct a trajectory's local probes


class TraceEstimator:
    """tr(K J K) of every part (Eq. 19), from one forward pass and a backward pass for each probe.

    Parts that share a row share a pass. Their probes are independent, so the cross terms have zero
    mean. Rademacher probes come in cycles of four: one draw, times the sign patterns of a
    checkerboard over units and channels. Each is still Rademacher, but the terms between
    neighbours cancel over a cycle.

    `shares` holds the flow time that each of the coming reads stands for.
    """

    def __init__(self, parts: Parts, probes: Probes, shares: Sequence[float]) -> None:
        self.parts = parts
        self.noise = probes.noise
        self.used = 0
        self.reads: list[Tensor] = []
        entry = torch.arange(len(parts.index), device=parts.index.device)
        earliest = entry.new_zeros(int(parts.index.max()) + 1).scatter_reduce(
            0, parts.index, entry, "amin", include_self=False
        )
        # Where parts overlap, the first one's probe serves all.
        self.leads = earliest[parts.index] == entry
        if self.noise == "exact":
            self.place = torch.full_like(entry, -1)
            self.place[self.leads] = rank_within(parts.row[parts.owner][self.leads])
            self.count = int(self.place.max()) + 1
            return
        self.count = probes.count
        gaussian = self.noise == "gaussian"
        total = probes.count * len(shares)
        draws = total if gaussian else math.ceil(total / CYCLE)
        self.draws = draw(parts, probes.seeds, draws, "trace", gaussian)
        place = rank_within(parts.owner)
        unit = 1 - 2 * (place // parts.width % 2)
        channel = 1 - 2 * (place % parts.width % 2)
        self.signs = torch.stack([torch.ones_like(unit), unit * channel, unit, channel])

    def __call__(self, field: VectorField, x: Tensor, t: float) -> Tensor:
        """Read the trace at `x`, and return the velocity there."""
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            velocity = field(x, t)
        forms = self._quadratic_forms(velocity, x, self._take(self.count))
        self.reads.append(forms.sum(0) if self.noise == "exact" else forms.mean(0))
        return velocity.detach()

    def traces(self) -> Tensor:
        """(reads, parts)."""
        return torch.stack(self.reads)

    def _take(self, count: int) -> range:
        """The numbers of the next probes."""
        self.used += count
        return range(self.used - count, self.used)

    def _probe(self, number: int) -> Tensor:
        if self.noise == "exact":
            return self.place == number % self.count
        if self.noise == "gaussian":
            return self.draws[number]
        return self.draws[number // CYCLE] * self.signs[number % CYCLE]

    def _quadratic_forms(self, velocity: Tensor, x: Tensor, numbers: range) -> Tensor:
        """ε K J K ε, of shape (probes, parts). The last probe frees the graph."""
        if not velocity.requires_grad:
            raise ValueError(
                "the velocity has no gradient: remove no_grad or detach from it, or use probes=0"
            )
        forms = []
        for number in numbers:
            sealed = self.parts.embed(self._probe(number) * self.leads, x)
            (pulled,) = torch.autograd.grad(velocity, x, sealed, retain_graph=number != numbers[-1])
            forms.append(self.parts.sum(self.parts.select(pulled * sealed)))
        return torch.stack(forms)


class LocalTraceEstimator(TraceEstimator):
    """The same trace with few full backward passes: probes go through a cheap local Jacobian.

    That is a control variate. The flow time is cut into `CHECKS` equal stretches. At one random
    read in each, a probe also goes through the full Jacobian, and the difference corrects the
    whole stretch. That leaves the integral over time unbiased.
    """

    def __init__(self, parts: Parts, probes: Probes, shares: Sequence[float]) -> None:
        super().__init__(parts, probes, shares)
        if probes.local is None:
            raise ValueError("local probes need one of lsf's own flows; use rademacher")
        self.local = probes.local
        self.gaps: dict[int, Tensor] = {}
        ends = list(accumulate(shares))
        offset = random.Random(f"checks/{probes.seed}").random()
        stretch = ends[-1] / CHECKS
        self.checks = [bisect(ends, (i + offset) * stretch) for i in range(CHECKS)]
        edges = torch.tensor([0, *ends], dtype=torch.float64, device=parts.index.device)
        overlaps = [edges.clamp(i * stretch, (i + 1) * stretch).diff() for i in range(CHECKS)]
        self.weights = (torch.stack(overlaps) / edges.diff()).T  # (reads, checks)

    def __call__(self, field: VectorField, x: Tensor, t: float) -> Tensor:
        checked = len(self.reads) in self.checks
        numbers = self._take(local_probes(self.count, t))
        x = x.detach().requires_grad_()
        with torch.set_grad_enabled(checked):
            velocity, repeat = self.local(x, t)
        full = self._quadratic_forms(velocity, x, numbers[:1]) if checked else None
        with torch.enable_grad():
            forms = self._quadratic_forms(repeat(x), x, numbers)
        if full is not None:
            self.gaps[len(self.reads)] = full[0] - forms[0]
        self.reads.append(forms.mean(0))
        return velocity.detach()

    def traces(self) -> Tensor:
        gaps = torch.stack([self.gaps[read] for read in self.checks])
        return super().traces() + self.weights @ gaps


def local_probes(count: int, t: float) -> int:
    """Fewer towards noise, where the Jacobian tends to -I and one Rademacher probe is exact."""
    return max(math.ceil(count * t), 1)
