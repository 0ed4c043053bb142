"""A CSV with `audio` and `text` columns, and optionally `id`, `speaker`, `phones` and `labels`."""

import re
from collections.abc import Iterator
from pathlib import Path

from datamodules.records import Clip, InputError, Utterance
from datamodules.tables import read_table

ALIASES = {
    "audio": ("path", "file", "filename", "file_name", "wav", "audio_path", "audio_file", "audio_filepath"),
    "text": ("transcript", "transcription", "sentence", "prompt"),
    "id": ("utterance", "utterance_id", "utt_id"),
    "speaker": ("speaker_id",),
    "phones": ("phonemes", "expected_phones"),
    "labels": ("label",),
}
LABELS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "?": None}


def read(path: Path) -> Iterator[Utterance]:
    for row in read_table(path, ("audio", "text"), ALIASES):
        cells = row.cells
        audio = Path(cells["audio"].replace("\\", "/"))
        name = cells.get("id") or audio.as_posix().removesuffix(audio.suffix)
        try:
            if row.problem or not cells["audio"]:
                raise InputError(row.problem or "no audio file is named")
            labels = _labels(cells.get("labels", ""))
        except InputError as error:
            name = name if cells["audio"] or cells.get("id") else f"line {row.line}"
            yield Utterance(name, Clip(Path()), problem=f"{path}, line {row.line}: {error}")
        else:
            clip, speaker = Clip(path.parent / audio), cells.get("speaker", "")
            yield Utterance(name, clip, cells["text"], speaker, phones=cells.get("phones", ""), labels=labels)


def _labels(cell: str) -> tuple[int | None, ...]:
    marks = re.findall(r"[^\s,;|\[\]]+", cell)
    if unknown := set(marks) - LABELS.keys():
        raise InputError(f"label {min(unknown)!r} is not 0 (correct), 1 (mispronounced) or ? (unknown)")
    return tuple(LABELS[mark] for mark in marks)
