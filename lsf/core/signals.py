"""Per-step signals of a trajectory, each (steps, parts)."""

from typing import Any, TypeVar

import torch
from torch import Tensor

from lsf.core.parts import Parts, rank_within, sum_by
from lsf.core.trajectory import Trajectory

Values = TypeVar("Values", bound=Any)  # tensors or arrays


def stretch(parts: Parts, responses: Tensor) -> Tensor:
    """Root mean square of the randomised directional derivatives K J K ε (Eq. 28)."""
    return (parts.sum(responses[1:].square()).mean(1) / parts.size).sqrt()


def temporal_consistency(parts: Parts, responses: Tensor) -> Tensor:
    """β (Eq. 29): the cosine between the responses at the two ends of each step."""
    return parts.cosine(responses[:-1], responses[1:]).mean(1)


def spatial_coherence(parts: Parts, responses: Tensor) -> Tensor:
    """α (Eq. 30): the mean cosine between the responses of neighbouring units.

    A part of one unit has no neighbours and gets 0, the value of unrelated directions.
    """
    slot = parts.owner * (int(parts.index.max()) + 1) + parts.index // parts.width
    _, unit, sizes = slot.unique_consecutive(return_inverse=True, return_counts=True)
    units = responses.new_zeros(len(responses) - 1, responses.shape[1], len(sizes), parts.width)
    units[..., unit, parts.index % parts.width] = responses[1:]
    owner = parts.owner[rank_within(unit) == 0]
    adjoin = owner[1:] == owner[:-1]
    cosines = torch.cosine_similarity(units[..., 1:, :], units[..., :-1, :], -1, 1e-15).mean(1)
    pairs = sum_by(adjoin, owner[1:], len(parts))
    return sum_by(cosines * adjoin, owner[1:], len(parts)) / pairs.clamp(min=1)


def signals(trajectory: Trajectory) -> dict[str, Tensor]:
    """Every signal that the record allows. Trace and speed are per unit, so that parts compare."""
    parts = trajectory.parts
    responses = trajectory.responses
    found = {"cosine": trajectory.cosine, "speed": trajectory.speed / parts.units.sqrt()}
    if trajectory.trace is not None:
        found["trace"] = trajectory.trace / parts.units
    if responses is not None:
        found["rdd"] = stretch(parts, responses)
        found["alpha"] = spatial_coherence(parts, responses)
        found["beta"] = temporal_consistency(parts, responses)
    return found


def with_null(given: dict[str, Values], null: dict[str, Values]) -> dict[str, Values]:
    """Add each signal without the condition, as `*_null`."""
    return given | {f"{name}_null": values for name, values in null.items()}
