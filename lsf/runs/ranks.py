"""What ranks tell each other, once, when all their batches are done."""

from typing import Any, TypeVar

from torch import distributed

Shared = TypeVar("Shared")


def from_all_ranks(own: Shared) -> list[Shared]:
    if not distributed.is_initialized():
        return [own]
    gathered: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(gathered, own)
    return gathered


def all_finished(progress: float) -> bool:
    """Waits for the other ranks. A short run ends before some rank's progress reaches 1."""
    return min(from_all_ranks(progress)) == 1
