"""Random probes of the sealed Jacobian K J K, and its responses to them."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from lsf.core.field import LocalField, VectorField
from lsf.core.parts import Parts, rank_within

Noise = Literal["rademacher", "gaussian", "exact", "local"]


def draw(parts: Parts, seeds: Sequence[str], count: int, purpose: str, gaussian: bool) -> Tensor:
    """(count, coordinates) of noise. A part's share depends on its seed and size alone."""
    generator = torch.Generator()
    blocks = []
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
    reach: int | None = None  # units further apart than this do not affect each other's velocity
    local: LocalField | None = None  # for `local` noise
    seed: int = 0  # for what all parts share


class Responder:
    """K J K ε of every part (Eq. 28), with the same ε at every step."""

    def __init__(self, parts: Parts, probes: Probes) -> None:
        self.parts = parts
        gaussian = probes.noise == "gaussian"
        self.directions = draw(parts, probes.seeds, probes.directions, "response", gaussian)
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
