"""Kaldi data directories. Commands in `wav.scp` are parsed, never run."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from datamodules.files import is_file, read_lines
from datamodules.records import Clip, InputError, Utterance

# Options with which these decoders give the audio unchanged.
PLAIN_DECODERS = {
    "sph2pipe": {"-f", "wav", "rif", "-p"},
    "flac": {"-c", "-d", "-s", "-cd", "-dc", "-cds", "-dcs", "--silent", "--decode", "--stdout"},
}


class KaldiTable:
    """A file of `key value` lines. Looking up a missing or repeated key is an error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[str, list[str]] = {}
        for line in read_lines(path):
            key, *value = line.split(None, 1)
            self.values.setdefault(key, []).append("".join(value))

    def __getitem__(self, key: str) -> str:
        values = self.values.get(key, [])
        if len(values) != 1:
            fault = "duplicate id" if values else "no entry for"
            raise InputError(f"{self.path}: {fault} {key!r}")
        return values[0]


def read(root: Path) -> Iterator[Utterance]:
    recordings = KaldiTable(root / "wav.scp")
    texts = KaldiTable(root / "text")
    segments = _optional(root / "segments")
    speakers = _optional(root / "utt2spk")
    for name in (segments or recordings).values | texts.values:
        try:
            clip = _segment(name, segments, recordings) if segments else _clip(name, recordings)
            speaker = speakers[name] if speakers and name in speakers.values else ""
            yield Utterance(name, clip, texts[name], speaker)
        except InputError as error:
            yield Utterance(name, Clip(Path()), problem=str(error))


def _optional(path: Path) -> KaldiTable | None:
    return KaldiTable(path) if path.exists() else None


def _segment(name: str, segments: KaldiTable, recordings: KaldiTable) -> Clip:
    line = segments[name]
    try:
        recording, first, last, *rest = line.split()
        start, end = float(first), float(last)
        channel = int(rest[0]) if rest else None
        if not math.isfinite(start + end):
            raise ValueError("a time is not a number")
    except ValueError as error:
        raise InputError(f"{segments.path}: {line!r} is not 'recording start end'") from error
    clip = _clip(recording, recordings)
    if clip.channel is not None:
        channel = clip.channel
    return replace(clip, start=start, end=None if end == -1 else end, channel=channel)


def _clip(name: str, recordings: KaldiTable) -> Clip:
    entry = recordings[name]
    clip = _decoded_file(entry[:-1]) if entry.endswith("|") else Clip(Path(entry))
    if clip is None:
        raise InputError(
            f"{recordings.path}: commands are never run, and {entry!r} is not a plain sph2pipe"
            " or flac decode; list the audio file itself"
        )
    # Kaldi reads relative paths from the recipe's folder, which is usually one of these.
    folder = recordings.path.parent
    for base in (folder, folder / "..", folder / "../..", Path()):
        if is_file(base / clip.path):
            return replace(clip, path=(base / clip.path).resolve())
    return replace(clip, path=folder / clip.path)


def _decoded_file(command: str) -> Clip | None:
    """The audio that `command` would give, if all that it does is decode a file."""
    channel = None
    try:
        program, *options, file = shlex.split(command)
        if Path(program).name == "sph2pipe" and "-c" in options:
            channel = int(options.pop(options.index("-c") + 1)) - 1
            options.remove("-c")
        is_plain = set(options) <= PLAIN_DECODERS[Path(program).name]
    except (ValueError, IndexError, KeyError):
        return None
    return Clip(Path(file), channel=channel) if is_plain else None
