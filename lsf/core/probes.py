"""Random probes of the sealed Jacobian K J K, and its responses to them."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from lsf.core.field import LocalField, VectorField
from lsf.core.parts import Parts, rank_within

Noise = Literal["rademacher", "gaussian", "exact", "local"]
CYCLE = 4  # consecutive Rademacher probes that share one draw


def draw(
    seeds: Sequence[str], sizes: Sequence[int], count: int, purpose: str, gaussian: bool
) -> Tensor:
    """(count, coordinates) of noise, on the CPU. A part's share depends on its seed and size."""
    generator = torch.Generator()

    @cache
    def block(seed: str, size: int) -> Tensor:
        digest = hashlib.sha256(f"{purpose}/{seed}".encode()).digest()
        generator.manual_seed(int.from_bytes(digest[:7]))
        if gaussian:
            return torch.randn((count, size), generator=generator)
        return torch.randint(2, (count, size), generator=generator, dtype=torch.int8)

    drawn = torch.cat([block(seed, size) for seed, size in zip(seeds, sizes, strict=True)], 1)
    return drawn if gaussian else drawn * 2 - 1


@dataclass(frozen=True)
class Probes:
    """`count` trace probes for each step, and `directions` for the responses J ε (Eq. 28)."""

    seeds: Sequence[str]  # one for each part
    count: int = 1
    noise: Noise = "rademacher"
    directions: int = 0
    reach: int | None = None  # units further apart than this do not affect each other's velocity
    local: LocalField | None = None  # for `local` noise
    seed: int = 0  # for what all parts share
    # The local field again, on blocks of the state that are small enough for a full backward pass.
    blocks: Sequence[tuple[slice, LocalField]] = ()
    drawn: Tensor | None = None  # what `for_traces` gives, if that was done beforehand

    def for_traces(self, sizes: Sequence[int], reads: int) -> Tensor:
        gaussian = self.noise == "gaussian"
        total = self.count * reads
        draws = total if gaussian else math.ceil(total / CYCLE)
        return draw(self.seeds, sizes, draws, "trace", gaussian)


class Responder:
    """K J K ε of every part (Eq. 28), with the same ε at every step."""

    def __init__(self, parts: Parts, probes: Probes) -> None:
        self.parts = parts
        gaussian = probes.noise == "gaussian"
        sizes = parts.owner.bincount().tolist()
        drawn = draw(probes.seeds, sizes, probes.directions, "response", gaussian)
        self.directions = drawn.to(parts.index.device)
        # Here cross terms would not average out, so the parts of a row take turns.
        turn = _turns(parts, probes.reach)[parts.owner]
        self.turns = [turn == i for i in range(int(turn.max()) + 1)]

    def __call__(self, field: VectorField, x: Tensor, t: float) -> Tensor:
        """(directions, coordinates)."""
        responses = x.new_zeros(self.directions.shape)
        # Fused kernels have no forward-mode derivative, and torch's JVP rules warn as they load.
        with (
            sdpa_kernel(SDPBackend.MATH),
            warnings.catch_warnings(action="ignore", category=FutureWarning),
        ):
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
    units = parts.index // parts.width
    turns = []
    ends: list[tuple[int, int]] = []  # the row and the last unit of each turn so far
    for row, own in zip(parts.row.tolist(), units.cpu().split(parts.owner.bincount().tolist())):
        first, last = int(own.min()), int(own.max())
        turn = next((i for i, end in enumerate(ends) if end < (row, first - reach)), len(ends))
        ends[turn : turn + 1] = [(row, last)]
        turns.append(turn)
    return parts.row.new_tensor(turns)
