"""The LightningDataModule: aligned recordings in batches, shared between ranks by cost."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Literal

import loky
from lightning import LightningDataModule

from datamodules import audio
from datamodules.ahead import one_ahead
from datamodules.alignment.attaching import attach
from datamodules.corpora import SAMPLE, Reader, corpus_name, default_layout, read_corpus
from datamodules.digests import digest_utterances
from datamodules.planning import Job, plan, share
from datamodules.preparation import Aligner, prepare_or_skip
from datamodules.pronunciation.dictionaries import Accent
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.records import InputError, Level, Recording, Skipped, Utterance, check_choice
from datamodules.workers import aligned_ahead

Speakers = Literal["all", "fit", "validation"]
AlignerChoice = Literal["auto", "follow", "forced"]
CPU_BATCH = 8000
GPU_BATCH = 300_000


@dataclass
class Batch:
    recordings: list[Recording]
    skipped: list[Skipped]
    level: Level
    progress: float  # the share of this rank's work that ends with this batch; 1 for its last

    def to(self, *_: object, **__: object) -> "Batch":
        """Waveforms stay on the CPU; a flow moves its own features."""
        return self


class SpeechDataModule(LightningDataModule):
    """A corpus of speech with its text.

    Args:
        root: The corpus folder or manifest. Without it, the bundled synthetic sample is scored.
        corpus: Its layout (`folder`, `manifest`, `kaldi`, `speechocean762`, `l2arctic` or
            `cmu_kids`), or your own reader. By default a file is a manifest and a folder `folder`.
        split: `test` or `train`, for speechocean762 and L2-ARCTIC (which also has `all`).
        labels: CMU Kids' labels: by the `authors`' protocol, or from the `transcript`'s spellings.
        speakers: `validation` is every fourth speaker, and `fit` is the rest.
        every: Take every n-th utterance.
        limit: Take this many utterances at most.
        level: Score phones or whole words.
        alignments: A phone CTM or a folder of TextGrids, in place of the built-in aligner.
        lexicon: A file of `word PH ON ES` lines that takes precedence over the dictionary.
        frames: A batch's budget in 10 ms frames. Each batch is saved when it is done. By
            default 8,000 on a CPU and 300,000 on a GPU.
        workers: Alignment processes for each rank; by default, its share of the cores.
        shorter_than: Take only utterances under this many seconds.
        aligner: `follow` finds what was really read, and `forced` places the whole text. By default
            the reader is followed if the flow can do it.
        accent: The pronunciations to expect: American or British.
    """

    def __init__(
        self,
        root: Path | str | None = None,
        corpus: str | Reader | None = None,
        split: str = "test",
        labels: Literal["authors", "transcript"] = "authors",
        speakers: Speakers = "all",
        every: int = 1,
        limit: int | None = None,
        level: Level = "phone",
        alignments: Path | str | None = None,
        lexicon: Path | str | None = None,
        frames: int | None = None,
        workers: int | None = None,
        shorter_than: float | None = None,
        aligner: AlignerChoice = "auto",
        accent: Accent = "us",
    ) -> None:
        super().__init__()
        if root is None and corpus is not None:
            raise InputError("say where the corpus is with --data.root")
        if any(count is not None and count < 1 for count in (every, limit, frames)):
            raise InputError("--data.every, --data.limit and --data.frames must be at least 1")
        check_choice("level", level, Level)
        check_choice("speakers", speakers, Speakers)
        check_choice("aligner", aligner, AlignerChoice)
        self.aligner = aligner
        self.root = Path(root or SAMPLE)
        corpus = corpus or default_layout(self.root)
        self.corpus = corpus_name(corpus)
        self.listed = read_corpus(corpus, self.root, split, labels)
        self.speakers = speakers
        self.every = every
        self.limit = limit
        self.shorter_than = shorter_than
        self.level = level
        self.alignments = Path(alignments) if alignments else None
        self.lexicon = Lexicon(Path(lexicon) if lexicon else None, accent)
        self.frames = frames
        self.workers = workers
        # Set as a run starts, since this module knows no model.
        self.trajectories: int | None = 1  # that a recording costs; see `plan`
        self.model_follows = True  # if it cannot after all, it aligns by force itself
        self.model_realigns = False  # the chosen pronunciations, as GOP-GMM does
        self.done: Collection[str] = ()  # utterances that a writer already has
        self.training_batches: Iterable[object] | None = None  # in a model's own features

    @cached_property
    def utterances(self) -> list[Utterance]:
        """Those that the options select."""
        return self.select(self.speakers)

    @cached_property
    def digests(self) -> dict[str, str]:
        return digest_utterances(self.utterances)

    @property
    def chosen_aligner(self) -> Aligner:
        if self.aligner != "auto":
            return self.aligner
        return "follow" if self.model_follows else "forced"

    @property
    def feeds_a_gpu(self) -> bool:
        return self.trainer is not None and self.trainer.strategy.root_device.type != "cpu"

    def select(self, speakers: Speakers) -> list[Utterance]:
        chosen = self.listed
        if speakers != "all":
            held_out = set(sorted({u.voice for u in chosen})[3::4])
            chosen = [u for u in chosen if (u.voice in held_out) == (speakers == "validation")]
        if self.shorter_than is not None:
            chosen = [u for u in chosen if audio.estimate_seconds(u.clip) < self.shorter_than]
        chosen = chosen[:: self.every][: self.limit]
        return list(attach(chosen, self.alignments)) if self.alignments else chosen

    def stream(
        self, utterances: Sequence[Utterance], aligner: Aligner
    ) -> Iterator[Recording | Skipped]:
        """Each utterance in turn. Other processes align the later ones meanwhile."""
        local_ranks = self.trainer.num_devices if self.trainer else 1
        workers = self.workers or loky.cpu_count() // local_ranks
        ready: Iterable[Utterance] = utterances
        if aligner == "forced":
            ready = aligned_ahead(utterances, self.lexicon, workers, self.model_realigns)
        return (prepare_or_skip(utterance, self.lexicon, aligner) for utterance in ready)

    def train_dataloader(self) -> Iterable[object]:
        if self.training_batches is None:
            raise InputError("training batches come from the model; train with lsf.FlowMatching")
        return self.training_batches

    def predict_dataloader(self) -> "Batches":
        if not self.utterances:
            raise InputError("--data.speakers and --data.shorter_than leave no utterances")
        frames = self.frames or (GPU_BATCH if self.feeds_a_gpu else CPU_BATCH)
        jobs = plan(self.utterances, frames, self.trajectories, self.done)
        if self.trainer:
            jobs = share(jobs, self.trainer.world_size)[self.trainer.global_rank]
        # Lightning skips the hooks of a rank that has no batch, and the others would wait for it.
        return Batches(self, jobs or [Job(cost=1)])


class Batches:
    """One rank's share. It is no DataLoader, so Lightning does not divide it again."""

    def __init__(self, data: SpeechDataModule, jobs: list[Job]) -> None:
        self.data = data
        self.jobs = jobs

    def __len__(self) -> int:
        return len(self.jobs)

    def __iter__(self) -> Iterator[Batch]:
        return one_ahead(self._prepared(), self.data.feeds_a_gpu)

    def _prepared(self) -> Iterator[Batch]:
        jobs = self.jobs[: self._wanted()]
        utterances = [utterance for job in jobs for utterance in job.utterances]
        prepared = self.data.stream(utterances, self.data.chosen_aligner)
        costs = list(accumulate(job.cost for job in self.jobs))
        for job, cost in zip(jobs, costs):
            items = [next(prepared) for _ in job.utterances]
            recordings = [item for item in items if isinstance(item, Recording)]
            skipped = [item for item in items if isinstance(item, Skipped)]
            yield Batch(recordings, skipped, self.data.level, progress=cost / costs[-1])

    def _wanted(self) -> int:
        """A short run does not wait for the alignment of what it will not reach."""
        limit = self.data.trainer.limit_predict_batches if self.data.trainer else 1.0
        return limit if isinstance(limit, int) else math.ceil(limit * len(self))
