"""Audio files, each with a `.txt`, `.lab` or `.TextGrid` of the same name beside it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from datamodules.audio import SUFFIXES
from datamodules.files import read_text, walk
from datamodules.records import Clip, InputError, Utterance


def read(root: Path) -> Iterator[Utterance]:
    """The id is the path without its suffix, and the speaker is the sub-folder."""
    files = list(walk(root))
    by_name = {str(path).lower(): path for path in files}
    for path in files:
        if path.suffix.lower() not in SUFFIXES:
            continue
        name = path.relative_to(root).with_suffix("").as_posix()
        transcript = _beside(path, ".txt", by_name) or _beside(path, ".lab", by_name)
        grid = _beside(path, ".textgrid", by_name)
        utterance = Utterance(name, Clip(path), speaker=name.rpartition("/")[0], alignment=grid)
        try:
            yield replace(utterance, text=read_text(transcript)) if transcript else utterance
        except InputError as error:
            yield replace(utterance, problem=str(error))


def _beside(audio: Path, suffix: str, by_name: Mapping[str, Path]) -> Path | None:
    """cat.txt or cat.wav.txt, in any letter case."""
    replaced = str(audio.with_suffix(suffix)).lower()
    return by_name.get(replaced) or by_name.get(f"{audio}{suffix}".lower())
