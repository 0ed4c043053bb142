"""L2-ARCTIC's annotated utterances, with the times and labels of its `annotation` TextGrids."""

from collections.abc import Iterator
from pathlib import Path

from datamodules.files import read_text, walk
from datamodules.records import Clip, Utterance

TEST_SPEAKERS = {"NJS", "TLV", "TNI", "TXHC", "YKWK", "ZHAA"}


def read(root: Path, split: str) -> Iterator[Utterance]:
    """`split` is `test` (the usual six speakers), `train` (the others) or `all`."""
    files = {
        (path.parent.parent, path.parent.name.lower(), path.stem.lower()): path
        for path in walk(root.resolve())
    }
    for (folder, kind, stem), grid in files.items():
        if kind != "annotation" or grid.suffix.lower() != ".textgrid":
            continue
        speaker = folder.name.upper()
        own_split = "test" if speaker in TEST_SPEAKERS else "train"
        if split in ("all", own_split) and speaker != "SUITCASE_CORPUS":
            clip = Clip(files.get((folder, "wav", stem), folder / "wav" / f"{stem}.wav"))
            transcript = files.get((folder, "transcript", stem))
            text = read_text(transcript) if transcript else ""
            yield Utterance(f"{speaker}/{stem}", clip, text, speaker, correct=True, alignment=grid)
