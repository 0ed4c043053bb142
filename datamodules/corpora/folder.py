"""Audio files with their transcripts beside them, or in LibriSpeech's lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from datamodules.alignment.attaching import with_textgrid
from datamodules.audio import SUFFIXES
from datamodules.files import read_lines, read_text, walk
from datamodules.records import Clip, InputError, Utterance

TRANSCRIPTS = (".txt", ".lab", ".normalized.txt", ".srt", ".vtt", ".ass")
NOT_AUDIO = {
    *(*TRANSCRIPTS, ".textgrid", ".json", ".csv", ".tsv", ".xml", ".eaf", ".phn", ".wrd", ".ctm"),
    *(".md", ".pdf", ".doc", ".docx", ".rtf", ".odt", ".html", ".jpg", ".jpeg", ".png", ".bak"),
}
CUE_TIMES = r"(?m)^\s*[\d:]+[.,]\d+ *--> *[\d:]+[.,]\d+|^Dialogue:"


def read(root: Path) -> Iterator[Utterance]:
    """The id is the path without its suffix, and the speaker is the sub-folder."""
    files = list(walk(root))
    by_name = {str(path).lower(): path for path in files}
    listed = _listed_transcripts(files)
    known = {path.with_suffix("") for path in files if path.suffix.lower() in SUFFIXES}
    for path in files:
        transcript = next(filter(None, (_beside(path, s, by_name) for s in TRANSCRIPTS)), None)
        grid = _beside(path, ".textgrid", by_name)
        in_list = listed[path.parent].get(path.stem)
        may_be_audio = path.suffix.lower() not in NOT_AUDIO and path.with_suffix("") not in known
        if path.suffix.lower() not in SUFFIXES and not (may_be_audio and (transcript or grid)):
            continue
        name = path.relative_to(root).with_suffix("").as_posix()
        utterance = Utterance(name, Clip(path), speaker=name.rpartition("/")[0])
        try:
            if transcript:
                utterance = replace(utterance, text=read_transcript(transcript))
            elif in_list is not None:
                utterance = replace(utterance, text=in_list, speaker=path.stem.partition("-")[0])
        except InputError as error:
            utterance = replace(utterance, problem=str(error))
        yield from with_textgrid(utterance, grid) if grid else [utterance]


def read_transcript(path: Path) -> str:
    """Plain text, or the cues of subtitles under any name."""
    text = read_text(path)
    lines = "\n".join(text.splitlines()) + "\n"
    if not re.search(CUE_TIMES, lines):
        return text

    import pysubs2

    try:
        cues = pysubs2.SSAFile.from_string(lines)
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"{path}: damaged subtitles ({error})") from error
    return " ".join(cue.plaintext for cue in cues if not cue.is_comment)


def _listed_transcripts(files: list[Path]) -> dict[Path, dict[str, str]]:
    """By folder and name, from the `name TEXT` lines of `*.trans.txt`."""
    listed: dict[Path, dict[str, str]] = defaultdict(dict)
    for path in files:
        if path.name.lower().endswith(".trans.txt"):
            lines = (line.split(None, 1) for line in read_lines(path))
            listed[path.parent] |= {name: "".join(text) for name, *text in lines}
    return listed


def _beside(audio: Path, suffix: str, by_name: Mapping[str, Path]) -> Path | None:
    """cat.txt or cat.wav.txt, in any letter case."""
    replaced = f"{audio.with_suffix('')}{suffix}".lower()
    return by_name.get(replaced) or by_name.get(f"{audio}{suffix}".lower())
