"""Estimates of the trace of the sealed Jacobian K J K along a trajectory."""

import math
import random
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from lsf.core.field import LocalField, VectorField
from lsf.core.parts import Parts, rank_within
from lsf.core.probes import CYCLE, Probes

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
        drawn = probes.drawn
        if drawn is None:
            drawn = probes.for_traces(parts.owner.bincount().tolist(), len(shares))
        self.draws = drawn.to(parts.index.device)
        place = rank_within(parts.owner)
        unit = 1 - 2 * (place // parts.width % 2)
        channel = 1 - 2 * (place % parts.width % 2)
        self.signs = torch.stack([torch.ones_like(unit), unit * channel, unit, channel])

    def __call__(self, field: VectorField, x: Tensor, t: float) -> Tensor:
        """Read the trace at `x`, and return the velocity there."""
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            velocity = field(x, t)
        numbers = self._take(self.count)
        sealed = (self._sealed(number, x) for number in numbers)
        forms = torch.stack([self._form(p) for p in _products(velocity, x, sealed, len(numbers))])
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

    def _sealed(self, number: int, x: Tensor) -> Tensor:
        return self.parts.embed(self._probe(number) * self.leads, x)

    def _form(self, product: Tensor) -> Tensor:
        """ε K J K ε of every part."""
        return self.parts.sum(self.parts.select(product))


def _products(
    velocity: Tensor, x: Tensor, probes: Iterable[Tensor], count: int
) -> Iterator[Tensor]:
    """ε times Jᵀε, entry by entry, for each of `count` probes. The last one frees the graph."""
    if not velocity.requires_grad:
        raise ValueError(
            "the velocity has no gradient: remove no_grad or detach from it, or use probes=0"
        )
    for used, probe in enumerate(probes, 1):
        yield probe * torch.autograd.grad(velocity, x, probe, retain_graph=used < count)[0]


class LocalTraceEstimator(TraceEstimator):
    """The same trace with few full backward passes: probes go through a cheap local Jacobian.

    That is a control variate. The flow time is cut into `CHECKS` equal stretches. At one random
    read in each, a probe also goes through the full Jacobian, and the difference corrects the
    whole stretch. That leaves the integral over time unbiased. Only those reads keep activations,
    so they alone go block by block.
    """

    def __init__(self, parts: Parts, probes: Probes, shares: Sequence[float]) -> None:
        super().__init__(parts, probes, shares)
        if probes.local is None:
            raise ValueError("local probes need one of lsf's own flows; use rademacher")
        self.whole = [(slice(None), probes.local)]
        self.blocks = probes.blocks or self.whole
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
        probes = torch.stack([self._sealed(n, x) for n in self._take(local_probes(self.count, t))])
        found = [
            _local_read(local, x[block], t, probes[:, block], checked)
            for block, local in (self.blocks if checked else self.whole)
        ]
        velocity, mean, *gap = (torch.cat(blocks) for blocks in zip(*found))
        if checked:
            self.gaps[len(self.reads)] = self._form(*gap)
        self.reads.append(self._form(mean))
        return velocity

    def traces(self) -> Tensor:
        gaps = torch.stack([self.gaps[read] for read in self.checks])
        return super().traces() + self.weights @ gaps


def _local_read(
    local: LocalField, x: Tensor, t: float, probes: Tensor, checked: bool
) -> list[Tensor]:
    """The velocity and the probes' mean product; if `checked`, also what the first one misses."""
    x = x.detach().requires_grad_()
    with torch.set_grad_enabled(checked):
        velocity, repeat = local(x, t)
    full = list(_products(velocity, x, probes[:1], 1)) if checked else []
    with torch.enable_grad():
        products = torch.stack(list(_products(repeat(x), x, probes, len(probes))))
    return [velocity.detach(), products.mean(0), *(product - products[0] for product in full)]


def local_probes(count: int, t: float) -> int:
    """Fewer towards noise, where the Jacobian tends to -I and one Rademacher probe is exact."""
    return max(math.ceil(count * t), 1)
