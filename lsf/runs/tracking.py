"""Logging a run to wandb. Nothing is sent unless the user chooses online mode or a sweep agent."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from datamodules import audio
from datamodules.records import InputError
from lsf.evaluation.auroc import roc_curve
from lsf.evaluation.columns import numbers
from lsf.evaluation.curves import by_class, signal_names
from lsf.runs.folder import RunFolder, listed_clip

SINGLES = 8  # trajectories of each class
EXAMPLES = 16
MOST_ROWS = 10_000  # wandb cuts longer tables without a warning


@dataclass
class Tracking:
    """How to log to wandb.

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

    @property
    def chosen_mode(self) -> str:
        usual = "online" if "WANDB_SWEEP_ID" in os.environ else "offline"
        return self.mode or os.environ.get("WANDB_MODE") or usual


class Tracker(Logger):
    """Keeps its wandb run in the run folder, and tells wandb nothing of the machine."""

    def __init__(self, options: Tracking, folder: Path, config: Mapping[str, object]) -> None:
        self.options = options
        self.folder = folder
        self.config = config
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        # So that the run folder is whole.
        os.environ.setdefault("WANDB_DATA_DIR", str(folder.absolute() / "wandb"))

    @property
    def name(self) -> str:
        return self.options.project

    @property
    def version(self) -> str:
        return self.options.name or self.folder.name

    @cached_property
    def run(self) -> Any:
        import wandb

        mode: Any = self.options.chosen_mode
        settings = wandb.Settings(
            silent=mode != "online",
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_meta=True,
        )
        try:
            if mode == "online" and not wandb.login(prompt=False):
                raise wandb.Error("no API key")
            return wandb.init(
                project=self.name,
                name=self.version,
                dir=self.folder,
                config=dict(self.config),
                mode=mode,
                settings=settings,
            )
        except wandb.Error as error:
            advice = "run `wandb login`, or use --wandb.mode offline"
            raise InputError(f"wandb: {error}; {advice}") from error

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The run gets its options when it starts."""

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        self.run.log(metrics)

    def close(self, run: RunFolder) -> None:
        """Add the tables and curves of a finished run, and end the wandb run."""
        if run.finished:
            self._log_mean_signals(run)
            self.run.log(self._results(run))
        self.run.finish()

    def _results(self, run: RunFolder) -> dict[str, object]:
        import wandb

        summary = run.summary()
        metrics = summary.metrics
        per_phone = [
            [phone, area.correct, area.mispronounced]
            + [accuracy.phones[phone].auroc for accuracy in metrics.values()]
            for phone, area in metrics["score"].phones.items()
        ]
        results = {
            "segments_per_second": summary.segments_per_second,
            "seconds": summary.seconds,
            "passes": summary.passes,
            "per_phone": wandb.Table(
                ["phone", "correct", "mispronounced", *metrics], per_phone[:MOST_ROWS]
            ),
            "single_trajectories": wandb.Table(*_single_trajectories(run)),
        }
        if usable := [name for name in metrics if metrics[name].auroc_pooled is not None]:
            scores = run.table()
            labels = numbers(scores, "label")
            curves = np.array([roc_curve(numbers(scores, name), labels, 60) for name in usable])
            xs, ys = curves.swapaxes(0, 1).tolist()
            results["roc"] = wandb.plot.line_series(xs, ys, usable, "ROC", "false alarms")
        if self.options.examples:
            results["examples"] = [
                wandb.Audio(*audio.load(listed_clip(entry)), f"{name}: {entry['text']}")
                for name, entry in list(run.listing().items())[:EXAMPLES]
            ]
        return results

    def _log_mean_signals(self, run: RunFolder) -> None:
        signals = run.table("signals")
        classes = by_class(numbers(run.table(), "label"))
        by_time: dict[float, dict[str, float]] = defaultdict(dict)
        for signal in signal_names(signals):
            for time, values in zip(run.signal_times(signal), numbers(signals, signal).T):
                for kind, rows in classes.items():
                    by_time[time][f"trajectory/{signal}/{kind}_mean"] = float(values[rows].mean())
                    by_time[time][f"trajectory/{signal}/{kind}_std"] = float(values[rows].std())
        self.run.define_metric("trajectory/*", step_metric="flow_time")
        for time in sorted(by_time):
            self.run.log({"flow_time": time} | by_time[time])


def _single_trajectories(run: RunFolder) -> tuple[list[str], list[list[object]]]:
    """A few segments of each class, spread over the corpus, with one row for each flow time."""
    signals = run.table("signals")
    names = signal_names(signals)
    read_at = {name: run.signal_times(name) for name in names}
    times = sorted({time for own in read_at.values() for time in own}, reverse=True)
    data = []
    for kind, rows in by_class(numbers(run.table(), "label")).items():
        stride = -(-len(rows) // SINGLES)
        for row in signals.take(rows[::stride]).to_pylist():
            curves = [dict(zip(read_at[name], row[name])) for name in names]
            for time in times:
                values = [curve.get(time) for curve in curves]
                data.append([row["utterance"], row["index"], kind, time, *values])
    return ["utterance", "index", "class", "flow_time", *names], data[:MOST_ROWS]
