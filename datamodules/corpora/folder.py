"""Audio files, each with a `.txt`, `.lab` or `.TextGrid` of the same name beside it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from datamodules.audio import SUFFIXES
from datamodules.files import read_text, walk
from datamodules.records import Clip, InputError, Utterance


def read(root: Path) -> Iterator[Utterance]:
    """The id is the path without its suffix, and the speaker is the sub-folder."""
    files = list(walk(root))
    named = {str(path).lower(): path for path in files}
    for path in files:
        if path.suffix.lower() not in SUFFIXES:
            continue
        name = path.relative_to(root).with_suffix("").as_posix()
        stems = (str(path.with_suffix("")).lower(), str(path).lower())  # cat.txt or cat.wav.txt
        transcript = next(filter(None, (named.get(stem + s) for s in (".txt", ".lab") for stem in stems)), None)
        grid = named.get(f"{stems[0]}.textgrid")
        utterance = Utterance(name, Clip(path), speaker=name.rpartition("/")[0], alignment=grid)
        try:
            yield replace(utterance, text=read_text(transcript)) if transcript else utterance
        except InputError as error:
            yield replace(utterance, problem=str(error))
