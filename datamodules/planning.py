"""Utterances in batches of even cost, shared between ranks."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from datamodules.audio import estimate_seconds
from datamodules.records import Utterance

USUAL_FRAME_RATE = 100
USUAL_PHONE_RATE = 6


@dataclass
class Job:
    utterances: list[Utterance] = field(default_factory=list)
    cost: float = 0.0  # frames, counted once for each trajectory


def plan(
    utterances: Iterable[Utterance], budget: int, trajectories: int | None, done: Collection[str]
) -> list[Job]:
    """The jobs that are left. They do not depend on the ranks, so neither do results.

    A model follows `trajectories` for each recording, or one for each phone if that is None.
    """
    jobs = [Job()]
    for utterance in utterances:
        seconds = estimate_seconds(utterance.clip)
        copies = trajectories or max(seconds * USUAL_PHONE_RATE, 1)
        cost = 1 + seconds * USUAL_FRAME_RATE * copies
        if jobs[-1].cost + cost > budget:
            jobs.append(Job())
        jobs[-1].cost += cost
        if utterance.id not in done:
            jobs[-1].utterances.append(utterance)
    return [job for job in jobs if job.utterances]


def share(jobs: Sequence[Job], ranks: int) -> list[list[Job]]:
    """The costliest job first, each to the rank with the least work so far."""
    shares: list[list[Job]] = [[] for _ in range(ranks)]
    loads = [0.0] * ranks
    for job in sorted(jobs, key=lambda job: -job.cost):
        rank = loads.index(min(loads))
        shares[rank].append(job)
        loads[rank] += job.cost
    return shares
