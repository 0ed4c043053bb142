"""A CSV with `audio` and `text` columns, and optionally `id`, `speaker`, `phones` and `labels`."""

import re
from collections.abc import Iterator
from pathlib import Path

from datamodules.records import Clip, InputError, Utterance
from datamodules.tables import TableRow, read_table

MANIFEST_ALIASES = {
    "audio": (
        *("path", "file", "filename", "file_name", "wav"),
        *("audio_path", "audio_file", "audio_filepath"),
    ),
    "text": ("transcript", "transcription", "sentence", "prompt"),
    "id": ("utterance", "utterance_id", "utt_id"),
    "speaker": ("speaker_id",),
    "phones": ("phonemes", "expected_phones"),
    "labels": ("label",),
}
LABEL_MARKS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "?": None}


def read(root: Path) -> Iterator[Utterance]:
    path = root / "manifest.csv" if root.is_dir() else root
    for row in read_table(path, ("audio", "text"), MANIFEST_ALIASES):
        try:
            yield _utterance(row, path.parent)
        except InputError as error:
            yield Utterance(_id(row), Clip(Path()), problem=f"{path}, line {row.line}: {error}")


def _utterance(row: TableRow, folder: Path) -> Utterance:
    if row.problem or not row.cells["audio"]:
        raise InputError(row.problem or "no audio file is named")
    return Utterance(
        _id(row),
        Clip(folder / _audio(row)),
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
    marks = re.findall(r"[^\s,;|\[\]]+", cell)
    if unknown := set(marks) - LABEL_MARKS.keys():
        raise InputError(
            f"label {min(unknown)!r} is not 0 (correct), 1 (mispronounced) or ? (unknown)"
        )
    return tuple(LABEL_MARKS[mark] for mark in marks)
