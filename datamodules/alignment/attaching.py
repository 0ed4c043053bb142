"""Finding each utterance's own alignment in a CTM file or among TextGrids."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from datamodules.alignment.ctm import read_ctm
from datamodules.alignment.textgrid import Voice, read_voices
from datamodules.files import walk
from datamodules.phones import is_pause
from datamodules.records import InputError, Interval, Utterance


def attach(utterances: Iterable[Utterance], source: Path) -> Iterator[Utterance]:
    """Give each utterance its alignment from a CTM file or a folder of TextGrids."""
    found: dict[str, list[Path | tuple[Interval, ...] | str]] = defaultdict(list)
    if source.is_dir():
        for path in walk(source):
            if path.suffix.lower() == ".textgrid":
                for name in {path.relative_to(source).with_suffix("").as_posix(), path.stem}:
                    found[name.lower()].append(path)
    else:
        found.update({name: [lines] for name, lines in read_ctm(source).items()})
    for utterance in utterances:
        name = utterance.id.lower()
        match found.get(name) or found.get(name.rpartition("/")[2]) or []:
            case [str(problem)]:
                yield replace(utterance, problem=problem)
            case [Path() as grid]:
                yield from with_textgrid(utterance, grid)
            case [tuple() as lines]:
                yield replace(utterance, alignment=lines)
            case others:
                amount = "several alignments" if others else "no alignment"
                problem = utterance.problem or f"{source} has {amount} for it"
                yield replace(utterance, problem=problem)


def with_textgrid(utterance: Utterance, path: Path) -> Iterator[Utterance]:
    """One utterance for each speaker of the TextGrid, with its phones or else its text."""
    try:
        voices = read_voices(path)
    except InputError as error:
        yield replace(utterance, problem=str(error))
        return
    named = [voice for voice in voices if voice.name.lower() == utterance.speaker.lower()]
    if len(voices) == 1 or (named and utterance.labels):
        (voice, *_) = named or voices
        if voice.phones:
            yield replace(utterance, alignment=path, tier=voice.name)
        else:
            yield replace(utterance, text=utterance.text or _text(voice))
        return
    for voice in voices:
        own = replace(utterance, id=f"{utterance.id}/{voice.name}", speaker=voice.name, text="")
        if voice.phones:
            yield replace(own, alignment=path, tier=voice.name, text=_text(voice) or utterance.text)
        else:
            yield from _turns(own, voice)


def _text(voice: Voice) -> str:
    return " ".join(interval.symbol for interval in _said(voice))


def _said(voice: Voice) -> list[Interval]:
    """Without the marks for silence, of which a few are words too."""
    words = ("noise", "pause", "silence")
    return [i for i in voice.words if i.symbol.lower() in words or not is_pause(i.symbol)]


def _turns(utterance: Utterance, voice: Voice) -> Iterator[Utterance]:
    for number, (start, end, text) in enumerate(_said(voice), 1):
        clip = replace(utterance.clip, start=start, end=end)
        yield replace(utterance, id=f"{utterance.id}/{number}", clip=clip, text=text)
