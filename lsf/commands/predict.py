"""`lsf predict`: score a corpus."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import yaml
from lightning.pytorch.cli import LightningArgumentParser

from datamodules.module import SpeechDataModule
from datamodules.workers import end_with_parent
from lsf.commands.lightning import Command
from lsf.commands.stopping import stopped_by_sigterm
from lsf.report.run_tables import print_accuracy, print_summary
from lsf.runs.auroc import AUROC
from lsf.runs.detector import Detector
from lsf.runs.folder import RunFolder
from lsf.runs.identity import Identity, identify
from lsf.runs.progress import Progress
from lsf.runs.tracking import Tracker, Tracking
from lsf.runs.writer import RunWriter


class Predict(Command):
    """Score every phone of a corpus. The same command resumes an interrupted run."""

    model: Detector
    datamodule: SpeechDataModule

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add(
            "--out", type=Path | None, default=None, help="The run folder; by default, under runs/."
        )
        add("--wandb", type=Tracking, default=Tracking())

    def run(self, folder: RunFolder) -> AUROC:
        trainer = self.trainer
        config = self.parser.dump(self.config)
        accuracy = AUROC()
        callbacks = [RunWriter(folder.path, config), Progress(), accuracy]
        trainer.callbacks += callbacks  # type: ignore[attr-defined]
        tracking = Tracking(**self.config.wandb)
        tracker = None
        if tracking.chosen_mode != "disabled" and not self.config.trainer.fast_dev_run:
            tracker = Tracker(tracking, folder.path, _dotted_options(config))
            trainer.loggers = [*trainer.loggers, tracker]
        with stopped_by_sigterm(trainer):
            trainer.predict(self.model, datamodule=self.datamodule, return_predictions=False)
        if tracker and trainer.is_global_zero:
            tracker.close(folder)
        return accuracy


def main(arguments: Sequence[str]) -> None:
    if int(os.environ.get("LOCAL_RANK", 0)):
        end_with_parent()
    cli = Predict("predict", Detector, arguments, enable_progress_bar=False)
    identity = identify(cli.model, cli.datamodule, cli.trainer.strategy.root_device)
    folder = RunFolder(cli.config.out or _default_folder(cli.datamodule.corpus, identity))
    is_trial = cli.config.trainer.fast_dev_run
    if not is_trial:
        folder.check(identity)
    accuracy = cli.run(folder) if is_trial or not folder.finished else None
    if not cli.trainer.is_global_zero:
        return
    if accuracy is None:
        _print_finished(folder, "This run was already finished, in")
    elif folder.finished and not is_trial:
        _print_finished(folder, "Wrote")
    else:
        print_accuracy(accuracy.results)
        if is_trial:
            print("This was a trial run, not a finished one, and nothing was saved.")
        else:
            print(f"This short run is not finished. Without its limit, it goes on in {folder.path}")


def _print_finished(folder: RunFolder, state: str) -> None:
    summary = folder.summary()
    print_summary(summary)
    if summary.totals.skipped:
        print(f"{folder.path / 'skipped.csv'} says why utterances were skipped.")
    print(f"{state} {folder.path}")


def _default_folder(corpus: str, identity: Identity) -> Path:
    """Named after the run's content, so that the same command finds it again."""
    sweep_trial = os.environ.get("WANDB_RUN_ID", "") if "WANDB_SWEEP_ID" in os.environ else ""
    digest = hashlib.sha256(json.dumps([asdict(identity), sweep_trial]).encode()).hexdigest()
    return Path("runs", f"{corpus}-{digest[:8]}")


def _dotted_options(config: str) -> dict[str, object]:
    """With the names that sweeps use."""
    options = yaml.safe_load(config)
    return {
        f"{part}.{name}": options[part][name]
        for part in ("model", "data")
        for name in options[part]
    }
