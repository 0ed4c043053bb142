"""CMU Kids (LDC97S63) as shipped: one folder or two discs, in either letter case."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from datamodules.audio import SUFFIXES
from datamodules.files import read_lines, read_text, walk
from datamodules.phones import is_pause
from datamodules.pronunciation.text import spoken_words
from datamodules.records import Clip, InputError, Utterance

KNOWN_TOTALS = {
    "utterances": 5180,
    "speakers": 76,
    "utterances_scored": 5123,
    "phones": 145_000,
    "errors": None,
}
# The macro AUROCs in Table 1 of Cao, Lu, Svendsen and Salvi.
PAPER_AUROCS = {
    **{"ll": 0.641, "prior": 0.545, "rad": 0.578, "disp": 0.525, "cos": 0.516},
    **{"ll_rel": 0.668, "prior_rel": 0.596, "rad_rel": 0.391, "disp_rel": 0.701, "cos_rel": 0.738},
    **{"gop_gmm": 0.723, "gop_codec": 0.765, "gop_ctc_sf": 0.915},
}

UNRELEASED = {"TD": "T", "DD": "D", "KD": "K", "PD": "P", "GD": "G", "BD": "B", "TS": "T S"}
AUTHORS_MAP = UNRELEASED | {"AX": "AH", "IX": "IH", "AXR": "ER", "DX": "T"}


def read(root: Path, labels: str) -> Iterator[Utterance]:
    """`labels` is `authors` (the paper's protocol) or `transcript` (its phonetic spellings)."""
    if labels not in ("authors", "transcript"):
        raise InputError(f"labels must be authors or transcript, not {labels!r}")
    files: dict[str, list[Path]] = defaultdict(list)  # tables by name, the rest by folder
    for path in walk(root):
        kind = path.name if path.suffix.lower() == ".tbl" else path.parent.name
        files[kind.lower()].append(path)
    if not files["sentence.tbl"]:
        raise InputError(f"{root}: found no tables/sentence.tbl; is this CMU Kids?")
    if labels == "authors" and not files["point.tbl"] + files["point"]:
        raise InputError(f"{root}: found no tables/point.tbl, which the authors' labels need")
    sentences = _table(files["sentence.tbl"])
    prompts = {key: re.sub(r"^\d+\s+", "", line) for key, line in sentences.items()}
    remarks = _table(files["point.tbl"]) or _texts(files["point"])
    transcripts = {}
    if labels == "transcript":
        transcripts = _texts(files["trans"]) | _table(files["transcrp.tbl"])
    label_files = {path.stem.lower(): path for path in files["label"]}
    signals = {
        path.stem.lower(): path for path in files["signal"] if path.suffix.lower() in SUFFIXES
    }

    for name, path in sorted(signals.items()):
        utterance = Utterance(
            name, Clip(path), prompts.get(name[4:7], ""), speaker=name[:4], strict=True
        )
        try:
            if name[4:7] not in prompts:
                raise InputError(f"sentence.tbl has no prompt {name[4:7]!r}")
            if labels == "transcript":
                yield replace(utterance, said=_spelt(transcripts.get(name)))
                continue
            said = _label_phones(label_files.get(name))
            has_errors = re.search("sub|del", remarks.get(name, ""))
            yield replace(utterance, said=said) if has_errors else replace(utterance, correct=True)
        except InputError as error:
            yield replace(utterance, problem=str(error))


def _table(paths: list[Path]) -> dict[str, str]:
    rows = (line.split(None, 1) for path in paths for line in read_lines(path))
    return {key.lower(): "".join(rest) for key, *rest in rows}


def _texts(paths: list[Path]) -> dict[str, str]:
    return {path.stem.lower(): " ".join(read_lines(path)) for path in paths}


def _label_phones(path: Path | None) -> tuple[str, ...]:
    """The speech phones of a Sphinx-II label file, where one reads `BASE(LEFT,RIGHT)b`."""
    names = re.findall(r"phone>\s+([^\s(]+)\S*\s+\d+\s+\d+", read_text(path)) if path else []
    if not names:
        raise InputError(
            "its label file is missing or empty, so the authors' protocol leaves it out"
        )
    return tuple(_mapped((re.sub("[a-z]+$", "", name) for name in names), AUTHORS_MAP))


def _mapped(symbols: Iterable[str], replacements: Mapping[str, str]) -> Iterator[str]:
    for symbol in symbols:
        if not is_pause(symbol):
            yield from replacements.get(symbol, symbol).split()


def _spelt(transcript: str | None) -> tuple[str, ...]:
    """The words of a transcript, and the phones that it spells between slashes."""
    if transcript is None:
        raise InputError("it has no transcript to take labels from")
    plain = re.sub(r"\[[^\[\]]*\]", " ", transcript)
    if plain.count("/") % 2 or "[" in plain or "]" in plain:
        raise InputError("its transcript's slashes or brackets do not pair up")
    said: list[str] = []
    for position, part in enumerate(plain.split("/")):
        if position % 2:
            said += _mapped(re.findall("[A-Z]+", part.upper()), UNRELEASED)
        elif re.search(r"\w", part):
            said += spoken_words(part)
    return tuple(said)
