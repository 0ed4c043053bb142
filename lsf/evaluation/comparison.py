"""Several sets of scores, side by side on the segments that all of them have."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import spearmanr

from datamodules.records import InputError
from lsf.evaluation.bootstrap import Bootstrap
from lsf.evaluation.rows import codes, metric_names, numbers
from lsf.evaluation.run_folder import RunFolder
from lsf.evaluation.score_files import read_csv, read_gop


def compare(paths: Sequence[Path], metrics: Sequence[str] = ()) -> dict[str, Any]:
    """Each column is set against the first source's column of the same name, or else against its `score`."""
    tables = _common(paths, _read(paths))
    described = {name: table for table in reversed(tables) for name in table.column_names}
    labelled = [t for t in tables if "label" in t.column_names and np.isfinite(numbers(t, "label")).any()]
    labels = numbers(labelled[0], "label") if labelled else np.full(len(tables[0]), np.nan)
    phones = codes(described["phone"], "phone")[0] if "phone" in described else np.zeros(len(labels))
    grouping = "speaker" if "speaker" in described else "utterance"
    speakers, speaker_names = codes(described[grouping], grouping)
    bootstrap, first = Bootstrap(labels, phones, speakers), metric_names(tables[0])
    if unknown := set(metrics) - described.keys():
        raise InputError(f"no source has {min(unknown)!r}; the first has {', '.join(first)}")

    rows, references = [], {}
    for path, table in zip(paths, tables):
        own = metric_names(table)
        for name in [n for n in own if n in metrics or not metrics] or ([] if path.is_dir() else own):
            scores = numbers(table, name)
            areas = bootstrap.aurocs(scores)
            row = {"source": str(path), "metric": name} | _estimates(bootstrap, areas, "auroc")
            if table is tables[0]:
                references[name] = scores, areas
            else:
                against = (
                    name if name in references else "score" if "score" in references else next(iter(references), "")
                )
                if against:
                    row |= {"against": against} | _paired(bootstrap, scores, areas, *references[against])
            rows.append(row)
    return {
        "segments": len(labels),
        "speakers": len(speaker_names),
        "mispronounced": int((labels == 1).sum()),
        "rows": rows,
    }


def _paired(
    bootstrap: Bootstrap,
    scores: np.ndarray,
    ours: dict[str, np.ndarray],
    reference: np.ndarray,
    theirs: dict[str, np.ndarray],
) -> dict[str, Any]:
    both = np.isfinite(scores) & np.isfinite(reference)
    if (both != np.isfinite(reference)).any():
        theirs = bootstrap.aurocs(np.where(both, reference, np.nan))
    if (both != np.isfinite(scores)).any():
        ours = bootstrap.aurocs(np.where(both, scores, np.nan))
    varies = both.any() and np.ptp(scores[both]) > 0 and np.ptp(reference[both]) > 0
    correlation = float(spearmanr(scores[both], reference[both]).statistic) if varies else None
    return {"spearman": correlation} | _estimates(bootstrap, {k: ours[k] - theirs[k] for k in ours}, "difference")


def _estimates(bootstrap: Bootstrap, values: dict[str, np.ndarray], name: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for kind, resampled in values.items():
        found[f"{name}_{kind}"] = float(resampled[0]) if np.isfinite(resampled[0]) else None
        found[f"{name}_{kind}_interval"] = bootstrap.interval(resampled)
    return found


def _read(paths: Sequence[Path]) -> list[pa.Table]:
    runs = {path: RunFolder(path).table() for path in paths if path.is_dir()}
    like = next(iter(runs.values()), None)
    return [runs[p] if p in runs else read_gop(p, like) if p.suffix.lower() == ".gop" else read_csv(p) for p in paths]


def _common(paths: Sequence[Path], tables: list[pa.Table]) -> list[pa.Table]:
    """The rows with the same utterance, index and, where it is given, phone."""
    utterances = pc.unique(tables[0]["utterance"])
    keys = []
    for path, table in zip(paths, tables):
        utterance = pc.index_in(table["utterance"], utterances).fill_null(-1).to_numpy().astype(np.int64)
        keys.append(np.where(utterance < 0, -1 - np.arange(len(table)), (utterance << 32) + table["index"].to_numpy()))
        if (np.diff(np.sort(keys[-1])) == 0).any():
            raise InputError(f"{path}: some utterance has the same index twice")
    shared = keys[0]
    for key in keys[1:]:
        shared = shared[np.isin(shared, key, assume_unique=True)]
    orders = [key.argsort() for key in keys]
    tables = [t.take(order[key[order].searchsorted(shared)]) for t, key, order in zip(tables, keys, orders)]
    phones = [table["phone"] for table in tables if "phone" in table.column_names]
    same = np.ones(len(shared), bool)
    for column in phones[1:]:
        same &= pc.equal(column, phones[0]).to_numpy()
    if 2 * same.sum() <= len(shared):
        raise InputError(
            "the sources share few or no segments: check ids, levels, and that `index` counts phones from 0"
        )
    return [table.filter(same) for table in tables]
