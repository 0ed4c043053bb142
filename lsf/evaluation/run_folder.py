"""A run on disk. Each batch is saved whole under `parts/`; `summary.json`, written last, marks the end."""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from datamodules.files import atomically
from datamodules.records import InputError, Skipped, Utterance
from datamodules.tables import write_table
from lsf.evaluation.rows import Prediction

FORMAT = 1
Identity = dict[str, dict[str, Any]]  # {"settings": {name: value}, "utterances": {id: digest}}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def finished(self) -> bool:
        return (self.path / "summary.json").exists()

    def check(self, identity: Identity) -> None:
        """Refuse a folder that holds another run, or files that this one would overwrite."""
        record = self.path / "identity.json"
        if not record.exists():
            names = ("summary.json", "scores.parquet", "signals.parquet", "skipped.csv", "config.yaml", "parts")
            if taken := [name for name in names if (self.path / name).exists()]:
                raise InputError(f"{self.path} already holds {taken[0]}, which is not this run's; choose another --out")
        elif found := differences(json.loads(record.read_bytes()), json.loads(json.dumps(identity))):
            kind = "a finished" if self.finished else "an unfinished"
            raise InputError(f"{self.path} holds {kind} run that differs: {'; '.join(found)}. Choose another --out")

    @contextmanager
    def claim(self, identity: Identity, config: str) -> Iterator[None]:
        """Hold the folder against other runs. The lock ends with the process, however that ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"another run is using {self.path}") from error
        with lock:
            self.check(identity)
            if self.finished:
                raise InputError(f"another run has just finished {self.path}")
            self._write("identity.json", json.dumps(identity))
            self._write("config.yaml", config)
            yield

    def save(self, prediction: Prediction) -> None:
        note = json.dumps({"seconds": prediction.seconds, "skipped": prediction.skipped})
        name = hashlib.sha256(note.encode()).hexdigest()[:20]
        with atomically(self.path / "parts" / f"{name}.parquet") as scratch:
            pq.write_table(prediction.rows.replace_schema_metadata({"lsf": note}), scratch, use_dictionary=False)

    def parts(self) -> list[Path]:
        return sorted(self.path.glob("parts/[!.]*.parquet"))

    def done(self) -> set[str]:
        notes = (json.loads(pq.read_schema(path).metadata[b"lsf"]) for path in self.parts())
        return {name for note in notes for name in (*note["seconds"], *(name for name, _ in note["skipped"]))}

    def merge(self, utterances: Sequence[Utterance]) -> Prediction:
        """All parts in the corpus's order, once every utterance is known to be there exactly once."""
        parts = [read_part(path) for path in self.parts()]
        skipped = [entry for part in parts for entry in part.skipped]
        seen = Counter([name for part in parts for name in part.seconds] + [entry.utterance for entry in skipped])
        order = {utterance.id: i for i, utterance in enumerate(utterances)}
        if wrong := [name for name in (*order, *seen) if seen[name] != (name in order)]:
            raise InputError(
                f"{self.path}: utterance {wrong[0]!r} was scored {seen[wrong[0]]} times, not once."
                " Do all nodes share this folder?"
            )
        skipped.sort(key=lambda entry: order[entry.utterance])
        write_table(self.path / "skipped.csv", Skipped._fields, skipped)
        if len(skipped) == len(order):
            self._forget()
            raise InputError(f"nothing could be scored; see {self.path / 'skipped.csv'}. {skipped[0].reason}")
        rows = pa.concat_tables(part.rows for part in parts if len(part.rows))
        rows = rows.take(pc.sort_indices(pc.index_in(rows["utterance"], pa.array(list(order)))))
        return Prediction(rows, {name: s for part in parts for name, s in part.seconds.items()}, skipped)

    def finish(self, merged: Prediction, utterances: Sequence[Utterance], summary: Mapping[str, Any]) -> None:
        rows = merged.rows
        signals = {name.removeprefix("signal/"): rows[name] for name in rows.column_names if "/" in name}
        listing = [
            {"utterance": u.id, "text": u.text, "seconds": merged.seconds[u.id], "path": str(u.clip.path.absolute())}
            | {"start": u.clip.start, "end": u.clip.end, "channel": u.clip.channel}
            for u in utterances
            if u.id in merged.seconds
        ]
        tables = {
            "scores": rows.select([name for name in rows.column_names if "/" not in name]),
            "signals": pa.table({"utterance": rows["utterance"], "index": rows["index"]} | signals),
            "utterances": pa.Table.from_pylist(listing),
        }
        for name, table in tables.items():
            with atomically(self.path / f"{name}.parquet") as scratch:
                pq.write_table(table, scratch)
        self._write("summary.json", json.dumps({"format": FORMAT, **summary}, indent=1))
        shutil.rmtree(self.path / "parts")

    def summary(self) -> dict[str, Any]:
        if not self.finished:
            state = "is not finished; run its command again" if self.parts() else "is not a run folder"
            raise InputError(f"{self.path} {state}")
        try:
            summary: dict[str, Any] = json.loads((self.path / "summary.json").read_bytes())
        except ValueError as error:
            raise InputError(f"{self.path}: summary.json is damaged ({error})") from error
        if summary.get("format") != FORMAT:
            raise InputError(f"{self.path}: run format {summary.get('format')} needs a newer lsf")
        return summary

    def table(self, name: str = "scores") -> pa.Table:
        self.summary()
        try:
            return pq.ParquetFile(self.path / f"{name}.parquet").read()
        except pa.ArrowInvalid as error:
            raise InputError(f"{self.path}: {name}.parquet is damaged ({error})") from error

    def _forget(self) -> None:
        """A run with no scores has nothing to protect, so the folder may serve again with mended input."""
        shutil.rmtree(self.path / "parts")
        self._write("identity.json", "{}")

    def _write(self, name: str, text: str) -> None:
        with atomically(self.path / name) as scratch:
            scratch.write_text(text, "utf-8")


def read_part(path: Path) -> Prediction:
    table = pq.ParquetFile(path).read()
    note = json.loads(table.schema.metadata[b"lsf"])
    return Prediction(table.replace_schema_metadata(), note["seconds"], [Skipped(*s) for s in note["skipped"]])


def differences(saved: Identity, asked: Identity) -> list[str]:
    if not saved:
        return []
    old, new = saved["settings"], asked["settings"]
    found = [f"{name} was {old.get(name)}, now {new.get(name)}" for name in old | new if old.get(name) != new.get(name)]
    old, new = saved["utterances"], asked["utterances"]
    changes = {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "changed in audio, text or labels": [name for name in old if new.get(name, old[name]) != old[name]],
    }
    return found + [f"data: {len(ids)} utterances {how}, such as {ids[0]!r}" for how, ids in changes.items() if ids]
