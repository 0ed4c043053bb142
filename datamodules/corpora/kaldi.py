"""Kaldi data directories. Commands in `wav.scp` are parsed, never run."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from datamodules.files import read_lines
from datamodules.records import Clip, InputError, Utterance

# Options with which these decoders give the audio unchanged.
PLAIN_DECODERS = {
    "sph2pipe": {"-f", "wav", "rif", "-p"},
    "flac": {"-c", "-d", "-s", "-cd", "-dc", "-cds", "-dcs", "--silent", "--decode", "--stdout"},
}


class Table:
    """A file of `key value` lines. Looking up a missing or repeated key is an error that names the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[str, list[str]] = {}
        for line in read_lines(path):
            key, *value = line.split(None, 1)
            self.values.setdefault(key, []).append("".join(value))

    def __getitem__(self, key: str) -> str:
        values = self.values.get(key, [])
        if len(values) != 1:
            raise InputError(f"{self.path}: {'duplicate id' if values else 'no entry for'} {key!r}")
        return values[0]


def read(root: Path) -> Iterator[Utterance]:
    recordings, texts = Table(root / "wav.scp"), Table(root / "text")
    segments, speakers = (Table(path) if path.exists() else None for path in (root / "segments", root / "utt2spk"))
    for name in (segments or recordings).values | texts.values:
        try:
            clip = _segment(name, segments, recordings) if segments else _clip(name, recordings)
            speaker = speakers[name] if speakers and name in speakers.values else ""
            yield Utterance(name, clip, texts[name], speaker)
        except InputError as error:
            yield Utterance(name, Clip(Path()), problem=str(error))


def _segment(name: str, segments: Table, recordings: Table) -> Clip:
    line = segments[name]
    try:
        recording, first, last, *channel = line.split()
        start, end, chosen = float(first), float(last), int(channel[0]) if channel else None
    except ValueError as error:
        raise InputError(f"{segments.path}: {line!r} is not 'recording start end'") from error
    clip = _clip(recording, recordings)
    channel_used = clip.channel if clip.channel is not None else chosen
    return replace(clip, start=start, end=None if end == -1 else end, channel=channel_used)


def _clip(name: str, recordings: Table) -> Clip:
    value, channel = recordings[name], None
    if value.endswith("|"):
        try:
            program, *options, value = shlex.split(value[:-1])
            if Path(program).name == "sph2pipe" and "-c" in options:
                channel = int(options.pop(options.index("-c") + 1)) - 1
                options.remove("-c")
            plain = set(options) <= PLAIN_DECODERS[Path(program).name]
        except (ValueError, IndexError, KeyError):
            plain = False
        if not plain:
            raise InputError(
                f"{recordings.path}: commands are never run, and {recordings[name]!r} is not a plain sph2pipe"
                " or flac decode; list the audio file itself"
            )
    # Kaldi reads relative paths from the recipe's folder, which is usually one of these.
    folder = recordings.path.parent
    places = (base / value for base in (folder, folder / "..", folder / "../..", Path()))
    return Clip(next((place.resolve() for place in places if place.is_file()), folder / value), channel=channel)
