"""The LightningDataModule: aligned recordings in batches, shared between ranks by cost."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from lightning import LightningDataModule
from torch.utils.data import DataLoader, IterableDataset
from tqdm import tqdm

from datamodules.alignments import attach
from datamodules.audio import estimate_seconds
from datamodules.corpora import SAMPLE, Corpus, read_corpus
from datamodules.files import file_hash
from datamodules.lexicon import Lexicon
from datamodules.preparation import align_ahead, prepare_or_skip
from datamodules.records import InputError, Recording, Skipped, Utterance

Speakers = Literal["all", "fit", "validation"]
FRAMES_PER_SECOND, PHONES_PER_SECOND = 100, 6  # for planning only


class Job(NamedTuple):
    utterances: list[Utterance]
    cost: float  # frames, counted once for each trajectory


@dataclass
class Batch:
    recordings: list[Recording]
    skipped: list[Skipped]
    cost: float


class SpeechDataModule(LightningDataModule):
    """
    Args:
        root: The corpus folder or manifest. Without it, the bundled synthetic sample is scored.
        corpus: Its layout. Without it, a file is read as a manifest and a folder as `folder`.
        split: `test` or `train`, for speechocean762 and L2-ARCTIC (which also has `all`).
        labels: CMU Kids' labels: by the `authors`' protocol, or from the `transcript`'s spellings.
        speakers: `validation` is every fourth speaker, and `fit` is the rest.
        every: Take every n-th utterance.
        limit: Take this many utterances at most.
        level: Score phones or whole words.
        alignments: A phone CTM or a folder of TextGrids, in place of the built-in aligner.
        lexicon: A file of `word PH ON ES` lines that takes precedence over CMUdict.
        frames: A batch's budget in 10 ms frames. Each batch is saved when it is done.
        workers: Alignment processes for each rank; by default, its share of the cores.
    """

    def __init__(
        self,
        root: Path | None = None,
        corpus: Corpus | None = None,
        split: str = "test",
        labels: Literal["authors", "transcript"] = "authors",
        speakers: Speakers = "all",
        every: int = 1,
        limit: int | None = None,
        level: Literal["phone", "word"] = "phone",
        alignments: Path | None = None,
        lexicon: Path | None = None,
        frames: int = 8000,
        workers: int | None = None,
    ) -> None:
        super().__init__()
        if root is None and corpus is not None:
            raise InputError(f"say where the {corpus} corpus is with --data.root")
        if min(every, frames, 1 if limit is None else limit) < 1:
            raise InputError("--data.every, --data.limit and --data.frames must be at least 1")
        self.root = root or SAMPLE
        self.corpus: Corpus = corpus or ("manifest" if self.root.is_file() else "folder")
        self.listed = read_corpus(self.corpus, self.root, split, labels)
        self.every, self.limit, self.level, self.frames, self.workers = every, limit, level, frames, workers
        self.speakers, self.alignments, self.lexicon = speakers, alignments, Lexicon(lexicon)
        self.jobs: list[Job] = []

    @cached_property
    def utterances(self) -> list[Utterance]:
        return self.select(self.speakers)

    def select(self, speakers: Speakers) -> list[Utterance]:
        held_out = set(sorted({u.voice for u in self.listed})[3::4])
        sides = {"all": (True, False), "fit": (False,), "validation": (True,)}[speakers]
        chosen = [u for u in self.listed if (u.voice in held_out) in sides][:: self.every][: self.limit]
        return list(attach(chosen, self.alignments)) if self.alignments else chosen

    def digests(self) -> dict[str, str]:
        """A hash of all that each utterance is scored from. Moving the corpus does not change it."""

        @cache
        def content(path: Path) -> str:
            try:
                return file_hash(path, 64)
            except OSError:
                return ""

        def digest(u: Utterance) -> str:
            alignment = content(u.alignment) if isinstance(u.alignment, Path) else u.alignment
            audio = content(u.clip.path), u.clip.start, u.clip.end, u.clip.channel
            expected = u.text, u.phones, [(word.text, word.pronunciations) for word in u.words], alignment
            labels = u.speaker, u.labels, u.ratings, u.said, u.correct, bool(u.problem)
            return hashlib.sha256(repr((audio, expected, labels)).encode()).hexdigest()[:16]

        return {utterance.id: digest(utterance) for utterance in self.utterances}

    def plan(self, done: Collection[str], rank: int, ranks: int, most_trajectories: int | None) -> None:
        """Choose this rank's jobs. Batches do not depend on the ranks or on what is done, so neither do results."""
        jobs = [Job([], 0)]
        for utterance in self.utterances:
            seconds = estimate_seconds(utterance.clip)
            cost = 1 + seconds * FRAMES_PER_SECOND * (most_trajectories or max(seconds * PHONES_PER_SECOND, 1))
            if jobs[-1].cost + cost > self.frames:
                jobs.append(Job([], 0))
            jobs[-1].utterances.append(utterance)
            jobs[-1] = jobs[-1]._replace(cost=jobs[-1].cost + cost)
        waiting = (job._replace(utterances=[u for u in job.utterances if u.id not in done]) for job in jobs)
        self.jobs = share([job for job in waiting if job.utterances], ranks)[rank]

    def stream(self, utterances: Sequence[Utterance]) -> Iterator[Recording | Skipped]:
        """Each utterance in turn, once all have been aligned in parallel."""
        local_ranks = self.trainer.num_devices if self.trainer else 1
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        aligned = align_ahead(utterances, self.lexicon, self.workers or cores // local_ranks)
        quiet = self.trainer is not None and not self.trainer.is_global_zero
        for _ in tqdm(aligned, "Aligning", len(utterances), leave=False, mininterval=1, disable=quiet, delay=2):
            pass
        return (prepare_or_skip(utterance, self.lexicon) for utterance in utterances)

    def batches(self) -> Iterator[Batch]:
        prepared = self.stream([utterance for job in self.jobs for utterance in job.utterances])
        for job in self.jobs:
            items = [next(prepared) for _ in job.utterances]
            recordings = [item for item in items if isinstance(item, Recording)]
            yield Batch(recordings, [item for item in items if isinstance(item, Skipped)], job.cost)

    def predict_dataloader(self) -> DataLoader[Batch]:
        return DataLoader(Unsized(self.batches), batch_size=None, collate_fn=lambda batch: batch)


class Unsized(IterableDataset[Batch]):
    """With no length, Lightning neither shards it again nor skips the hooks of a rank that has no data."""

    def __init__(self, batches: Callable[[], Iterator[Batch]]) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[Batch]:
        return self.batches()


def share(jobs: Sequence[Job], ranks: int) -> list[list[Job]]:
    """The costliest job first, each to the rank with the least work so far."""
    shares: list[list[Job]] = [[] for _ in range(ranks)]
    loads = [0.0] * ranks
    for job in sorted(jobs, key=lambda job: -job.cost):
        rank = loads.index(min(loads))
        shares[rank].append(job)
        loads[rank] += job.cost
    return shares
