"""One reader for each corpus layout. A reader lists utterances and opens no audio."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from datamodules.corpora import cmu_kids, folder, kaldi, l2arctic, manifest, speechocean762
from datamodules.records import InputError, Utterance

Corpus = Literal["speechocean762", "cmu_kids", "l2arctic", "kaldi", "folder", "manifest"]
SAMPLE = Path(__file__).parent.parent / "sample" / "manifest.csv"


def read_corpus(corpus: Corpus, root: Path, split: str = "test", labels: str = "authors") -> list[Utterance]:
    """Every id once. An id that the corpus repeats is ambiguous, so it is marked as a problem."""
    readers: dict[Corpus, Callable[[], Iterable[Utterance]]] = {
        "speechocean762": lambda: speechocean762.read(root, split),
        "cmu_kids": lambda: cmu_kids.read(root, labels),
        "l2arctic": lambda: l2arctic.read(root, split),
        "kaldi": lambda: kaldi.read(root),
        "folder": lambda: folder.read(root),
        "manifest": lambda: manifest.read(root / "manifest.csv" if root.is_dir() else root),
    }
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    listed = list(readers[corpus]())
    if not listed:
        raise InputError(f"{root}: found no utterances in the {corpus} layout")
    counts = Counter(utterance.id for utterance in listed)
    return [
        u if counts[u.id] == 1 else replace(u, problem=f"duplicate id: {root} has {u.id!r} {counts[u.id]} times")
        for u in {utterance.id: utterance for utterance in listed}.values()
    ]
