"""One reader for each corpus layout. A reader lists utterances and opens no audio."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from datamodules.corpora import cmu_kids, folder, kaldi, l2arctic, manifest, speechocean762
from datamodules.files import printable
from datamodules.plugins import import_plugin
from datamodules.records import InputError, Utterance

Reader = Callable[..., Iterable[Utterance]]  # of the root, and of `split` or `labels` if it asks
READERS: dict[str, Reader] = {
    "folder": folder.read,
    "manifest": manifest.read,
    "kaldi": kaldi.read,
    "speechocean762": speechocean762.read,
    "l2arctic": l2arctic.read,
    "cmu_kids": cmu_kids.read,
}
SAMPLE = Path(__file__).parent.parent / "sample" / "manifest.csv"


def default_layout(root: Path) -> str:
    return "manifest" if root.is_file() or (root / manifest.COMMON_VOICE).is_file() else "folder"


def corpus_name(corpus: str | Reader) -> str:
    if isinstance(corpus, str):
        return corpus
    return f"{corpus.__module__}.{getattr(corpus, '__name__', 'reader')}"


def read_corpus(
    corpus: str | Reader, root: Path, split: str = "test", labels: str = "authors"
) -> list[Utterance]:
    """Every id once. An id that the corpus repeats is ambiguous, so it is marked as a problem."""
    reader = _find_reader(corpus) if isinstance(corpus, str) else corpus
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    offered = {"split": split, "labels": labels}
    asked = inspect.signature(reader).parameters
    listed = list(reader(root, **{name: offered[name] for name in offered if name in asked}))
    if not listed:
        raise InputError(f"{root}: found no utterances in the {corpus_name(corpus)} layout")
    if not all(isinstance(utterance, Utterance) for utterance in listed):
        raise InputError(f"{corpus_name(corpus)} must yield lsf.Utterance objects")
    listed = [replace(u, id=printable(u.id), speaker=printable(u.speaker)) for u in listed]
    by_id = {utterance.id: utterance for utterance in listed}
    for name, count in Counter(utterance.id for utterance in listed).items():
        if count > 1:
            problem = f"duplicate id: {root} has {name!r} {count} times"
            by_id[name] = replace(by_id[name], problem=problem)
    return list(by_id.values())


def _find_reader(name: str) -> Reader:
    if name in READERS:
        return READERS[name]
    if "." not in name:
        raise InputError(f"unknown corpus {name!r}: use {', '.join(READERS)} or an import path")
    return import_plugin(name)
