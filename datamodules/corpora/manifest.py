"""A CSV with `audio` and `text` columns, and optionally `id`, `speaker`, `phones` and `labels`."""

import re
from collections.abc import Iterator
from pathlib import Path

from datamodules.audio import SUFFIXES
from datamodules.files import is_file
from datamodules.records import Clip, InputError, Utterance
from datamodules.tables import TableRow, read_table

MANIFEST_ALIASES = {
    "audio": (
        *("path", "file", "filename", "file_name", "wav"),
        *("audio_path", "audio_file", "audio_filepath"),
    ),
    "text": ("transcript", "transcription", "sentence", "prompt"),
    "id": ("utterance", "utterance_id", "utt_id"),
    "speaker": ("speaker_id", "client_id"),
    "phones": ("phonemes", "expected_phones"),
    "labels": ("label",),
}
LABEL_MARKS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1, "?": None}
COMMON_VOICE = "validated.tsv"  # beside a folder of clips


def read(root: Path) -> Iterator[Utterance]:
    path = root
    if root.is_dir():
        path = root / (COMMON_VOICE if (root / COMMON_VOICE).is_file() else "manifest.csv")
    for row in read_table(path, ("audio", "text"), MANIFEST_ALIASES, _names_audio):
        try:
            yield _utterance(row, path.parent)
        except InputError as error:
            yield Utterance(_id(row), Clip(Path()), problem=f"{path}, line {row.line}: {error}")


def _names_audio(cells: dict[str, str]) -> bool:
    return Path(cells.get("audio", "").strip('" ')).suffix.lower() in SUFFIXES


def _located(audio: Path, folder: Path) -> Path:
    in_clips = folder / "clips" / audio
    return in_clips if not is_file(folder / audio) and is_file(in_clips) else folder / audio


def _utterance(row: TableRow, folder: Path) -> Utterance:
    if row.problem or not row.cells["audio"]:
        raise InputError(row.problem or "no audio file is named")
    return Utterance(
        _id(row),
        Clip(_located(_audio(row), folder)),
        text=row.cells["text"],
        speaker=row.cells.get("speaker", ""),
        phones=row.cells.get("phones", ""),
        labels=_labels(row.cells.get("labels", "")),
    )


def _audio(row: TableRow) -> Path:
    return Path(row.cells["audio"].replace("\\", "/"))


def _id(row: TableRow) -> str:
    if row.cells.get("id"):
        return row.cells["id"]
    if not row.cells["audio"]:
        return f"line {row.line}"
    return _audio(row).as_posix().removesuffix(_audio(row).suffix)


def _labels(cell: str) -> tuple[int | None, ...]:
    marks = re.findall(r"[^\s,;|\[\]]+", cell.lower())
    if unknown := set(marks) - LABEL_MARKS.keys():
        raise InputError(
            f"label {min(unknown)!r} is not 0 (correct), 1 (mispronounced) or ? (unknown)"
        )
    return tuple(LABEL_MARKS[mark] for mark in marks)
