"""Logging a run to wandb. Nothing is sent unless the user chooses online mode or starts a sweep agent."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from datamodules import audio
from datamodules.records import InputError, Utterance
from lsf.evaluation.auroc import roc_curve
from lsf.evaluation.curves import by_class, step_times
from lsf.evaluation.rows import numbers

SINGLES, EXAMPLES, MOST_ROWS = 8, 16, 10_000  # wandb cuts longer tables without a warning


@dataclass
class Tracking:
    """
    Args:
        mode: By default WANDB_MODE if set, `online` under `wandb agent`, and otherwise `offline`.
        project: The wandb project.
        name: The run's name there.
        examples: Also log the audio and transcripts of a few utterances.
    """

    mode: Literal["offline", "online", "disabled"] | None = None
    project: str = "lsf"
    name: str | None = None
    examples: bool = False


class Tracker:
    def __init__(self, options: Tracking, folder: Path, config: dict[str, Any]) -> None:
        self.options, self.folder, self.config = options, folder, config
        under_agent = "WANDB_SWEEP_ID" in os.environ
        self.mode: Any = options.mode or os.environ.get("WANDB_MODE") or ("online" if under_agent else "offline")
        self.enabled = self.mode != "disabled"

    def start(self) -> None:
        if not self.enabled:
            return
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        os.environ.setdefault("WANDB_DATA_DIR", str(self.folder.absolute() / "wandb"))  # so that the folder is whole
        import wandb

        settings = wandb.Settings(
            silent=self.mode != "online", console="off", disable_git=True, save_code=False, x_disable_meta=True
        )
        try:
            if self.mode == "online" and not wandb.login(prompt=False):
                raise wandb.Error("no API key")
            project, name = self.options.project, self.options.name or self.folder.name
            self.run = wandb.init(
                None, project, self.folder, name=name, config=self.config, mode=self.mode, settings=settings
            )
        except wandb.Error as error:
            raise InputError(f"wandb: {error}; run `wandb login`, or use --wandb.mode offline") from error

    def progress(self, metrics: Mapping[str, Any], segments_per_second: float) -> None:
        self.run.log(_aurocs(metrics, "running/") | {"segments_per_second": segments_per_second})

    def finish(self, rows: pa.Table, utterances: Sequence[Utterance], summary: Mapping[str, Any]) -> None:
        if not self.enabled:
            return
        import wandb

        metrics = summary["metrics"]
        per_phone = [
            [phone, entry["correct"], entry["mispronounced"], *(m["phones"][phone]["auroc"] for m in metrics.values())]
            for phone, entry in metrics["score"]["phones"].items()
        ]
        logged = _aurocs(metrics, "") | {key: summary[key] for key in ("segments_per_second", "seconds", "passes")}
        logged["per_phone"] = wandb.Table(["phone", "correct", "mispronounced", *metrics], per_phone[:MOST_ROWS])
        labels = numbers(rows, "label")
        if usable := [name for name, entry in metrics.items() if entry["auroc_pooled"] is not None]:
            xs, ys = zip(*([r.tolist() for r in roc_curve(numbers(rows, name), labels, 60)] for name in usable))
            logged["roc"] = wandb.plot.line_series(list(xs), list(ys), usable, "ROC", "false alarms")
        if self.options.examples:
            scored = set(rows["utterance"].unique().to_pylist())
            chosen = [u for u in utterances if u.id in scored][:EXAMPLES]
            clips = [(u, *audio.load(u.clip)) for u in chosen]
            logged["examples"] = [wandb.Audio(samples, rate, f"{u.id}: {u.text}") for u, samples, rate in clips]
        self._log_trajectories(rows, summary["times"])
        self.run.log(logged | {"single_trajectories": wandb.Table(*_singles(rows, summary["times"]))})
        self.run.finish()

    def _log_trajectories(self, rows: pa.Table, times: Sequence[float]) -> None:
        self.run.define_metric("trajectory/*", step_metric="flow_time")
        curves, classes = {"flow_time": step_times(times)}, by_class(numbers(rows, "label"))
        for column in (name for name in rows.column_names if name.startswith("signal/")):
            values = numbers(rows, column)
            for kind, chosen in classes.items():
                name = f"trajectory/{column.removeprefix('signal/')}/{kind}"
                curves |= {f"{name}_mean": values[chosen].mean(0), f"{name}_std": values[chosen].std(0)}
        for step in reversed(range(len(times) - 1)):
            self.run.log({name: float(curve[step]) for name, curve in curves.items()})


def _aurocs(metrics: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    kinds = ("auroc_macro", "auroc_pooled")
    return {f"{prefix}{name}/{k}": entry[k] for name, entry in metrics.items() for k in kinds if entry[k] is not None}


def _singles(rows: pa.Table, times: Sequence[float]) -> tuple[list[Any], list[list[Any]]]:
    """A few segments of each class, spread over the corpus, with one row for each step."""
    signals = [name for name in rows.column_names if name.startswith("signal/")]
    data = [
        [row["utterance"], row["index"], kind, float(time), *(row[name][step] for name in signals)]
        for kind, chosen in by_class(numbers(rows, "label")).items()
        for row in rows.take(chosen[:: -(-len(chosen) // SINGLES)]).to_pylist()
        for step, time in enumerate(step_times(times))
    ]
    return ["utterance", "index", "class", "flow_time", *(n.removeprefix("signal/") for n in signals)], data[:MOST_ROWS]
