"""Stochastic and exact reads of the sealed Jacobian K J K."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from lsf.core.field import VectorField
from lsf.core.parts import Parts, rank_within

Noise = Literal["rademacher", "gaussian", "exact"]
CYCLE = 4  # consecutive Rademacher probes that share one draw


def draw(parts: Parts, seeds: Sequence[str], count: int, purpose: str, gaussian: bool) -> Tensor:
    """(count, coordinates) of noise. A part's share depends on its seed and size alone."""
    generator, blocks = torch.Generator(), []
    for seed, size in zip(seeds, parts.owner.bincount().tolist(), strict=True):
        digest = hashlib.sha256(f"{purpose}/{seed}".encode()).digest()
        generator.manual_seed(int.from_bytes(digest[:7]))
        shape = (count, size)
        blocks.append(
            torch.randn(shape, generator=generator)
            if gaussian
            else torch.randint(2, shape, generator=generator, dtype=torch.int8) * 2 - 1
        )
    return torch.cat(blocks, 1).to(parts.index.device)


@dataclass(frozen=True)
class Probes:
    """`count` trace probes for each step, and `directions` for the responses J ε (Eq. 28)."""

    seeds: Sequence[str]  # one for each part
    count: int = 1
    noise: Noise = "rademacher"
    directions: int = 0
    reach: int | None = None  # if given, units further apart than this do not affect each other's velocity


class TraceEstimator:
    """tr(K J K) of every part (Eq. 19), from one forward pass and one backward pass for each probe.

    Parts that share a row share a pass. Their probes are independent, so the cross terms have zero mean.
    Rademacher probes come in cycles of four: one draw, times the sign patterns of a checkerboard over units
    and channels. Each is still Rademacher, but the terms between neighbours cancel over a cycle.
    """

    def __init__(self, parts: Parts, probes: Probes, evaluations: int) -> None:
        self.parts, self.noise, self.used = parts, probes.noise, 0
        entry = torch.arange(len(parts.index), device=parts.index.device)
        earliest = entry.new_zeros(int(parts.index.max()) + 1).scatter_reduce(
            0, parts.index, entry, "amin", include_self=False
        )
        self.leads = earliest[parts.index] == entry  # where parts overlap, the first one's probe serves all
        if self.noise == "exact":
            self.place = torch.full_like(entry, -1)
            self.place[self.leads] = rank_within(parts.row[parts.owner][self.leads])
            self.count = int(self.place.max()) + 1
            return
        self.count, gaussian = probes.count, self.noise == "gaussian"
        total = probes.count * evaluations
        self.draws = draw(parts, probes.seeds, total if gaussian else -(-total // CYCLE), "trace", gaussian)
        place = rank_within(parts.owner)
        unit, channel = 1 - 2 * (place // parts.width % 2), 1 - 2 * (place % parts.width % 2)
        self.signs = torch.stack([torch.ones_like(unit), unit * channel, unit, channel])

    def _next(self) -> Iterator[Tensor]:
        for i in range(self.count):
            if self.noise == "exact":
                yield self.place == i
            elif self.noise == "gaussian":
                yield self.draws[self.used]
            else:
                yield self.draws[self.used // CYCLE] * self.signs[self.used % CYCLE]
            self.used += 1

    def __call__(self, field: VectorField, x: Tensor, t: float) -> tuple[Tensor, Tensor]:
        """The velocity, and the trace of each part."""
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            velocity = field(x, t)
        if not velocity.requires_grad:
            raise ValueError("the velocity has no gradient: remove no_grad or detach from it, or use probes=0")
        diagonal = x.new_zeros(len(self.parts.index))
        for i, probe in enumerate(self._next(), 1):
            sealed = self.parts.embed(probe * self.leads, x)
            (pulled,) = torch.autograd.grad(velocity, x, sealed, retain_graph=i < self.count)
            diagonal += self.parts.select(pulled * sealed)
        return velocity.detach(), self.parts.sum(diagonal) / (1 if self.noise == "exact" else self.count)


class Responder:
    """K J K ε of every part (Eq. 28), with the same ε at every step."""

    def __init__(self, parts: Parts, probes: Probes) -> None:
        self.parts = parts
        self.directions = draw(parts, probes.seeds, probes.directions, "response", probes.noise == "gaussian")
        # Here cross terms would not average out, so the parts of a row take turns.
        turn = _turns(parts, probes.reach)[parts.owner]
        self.turns = [turn == i for i in range(int(turn.max()) + 1)]

    def __call__(self, field: VectorField, x: Tensor, t: float) -> Tensor:
        """(directions, coordinates)."""
        responses = x.new_zeros(self.directions.shape)
        # The fused kernels have no forward-mode derivative, and torch's own JVP rules warn when first loaded.
        with sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings(action="ignore", category=FutureWarning):
            for response, direction in zip(responses, self.directions):
                for turn in self.turns:
                    tangent = self.parts.embed(direction * turn, x)
                    pushed = torch.func.jvp(lambda y: field(y, t), (x,), (tangent,))[1]
                    response += self.parts.select(pushed) * turn
        return responses


def _turns(parts: Parts, reach: int | None) -> Tensor:
    """A turn for each part, such that the parts of a turn cannot affect each other."""
    if reach is None:
        return rank_within(parts.row)
    units, turns = parts.index // parts.width, []
    ends: list[tuple[int, int]] = []  # the row and the last unit of each turn so far
    for row, own in zip(parts.row.tolist(), units.cpu().split(parts.owner.bincount().tolist())):
        first, last = int(own.min()), int(own.max())
        turn = next((i for i, end in enumerate(ends) if end < (row, first - reach)), len(ends))
        ends[turn : turn + 1] = [(row, last)]
        turns.append(turn)
    return parts.row.new_tensor(turns)
