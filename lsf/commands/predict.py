"""`lsf predict`: score a corpus."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning import Trainer
from lightning.fabric.plugins.environments import SLURMEnvironment
from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.strategies import DDPStrategy

from datamodules.module import SpeechDataModule
from datamodules.records import InputError
from lsf.commands.lightning import Command
from lsf.commands.stopping import end_with_parent, stopped_by_sigterm
from lsf.evaluation.callbacks import Evaluation, Progress, Writer
from lsf.evaluation.run_folder import Identity, RunFolder
from lsf.evaluation.summary import print_summary
from lsf.evaluation.tracking import Tracker, Tracking
from lsf.flows.products import choose_precision
from lsf.module import Detector

PATIENCE = timedelta(days=7)  # a rank that finishes first waits this long for the others


class Predict(Command):
    """Score every phone of a corpus. The same command resumes an interrupted run."""

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--out", type=Path | None, default=None, help="The run folder; by default, under runs/.")
        parser.add_argument("--wandb", type=Tracking, default=Tracking())
        # Linking at instantiation builds the data first, so a wrong folder is refused before any weights load.
        parser.link_arguments("data.level", "model.level", apply_on="instantiate")

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        asked = self.config.trainer
        if asked.devices in ("auto", -1):
            several = asked.accelerator != "cpu" and torch.cuda.device_count() > 1
        else:
            several = len(asked.devices) > 1 if isinstance(asked.devices, list) else str(asked.devices) != "1"
        if asked.strategy == "ddp" or (asked.strategy == "auto" and (several or asked.num_nodes > 1)):
            slurm = SLURMEnvironment(auto_requeue=False) if SLURMEnvironment.detect() else None
            kwargs["strategy"] = DDPStrategy(timeout=PATIENCE, cluster_environment=slurm)
        return super().instantiate_trainer(**kwargs)


def main(arguments: Sequence[str]) -> None:
    if int(os.environ.get("LOCAL_RANK", 0)):
        end_with_parent()
    cli = Predict("predict", Detector, arguments, inference_mode=False, enable_progress_bar=False)
    trainer, model, data = cli.trainer, cli.model, cli.datamodule
    assert isinstance(model, Detector) and isinstance(data, SpeechDataModule)
    started = int(os.environ.get("WORLD_SIZE") or (os.environ["SLURM_NTASKS"] if SLURMEnvironment.detect() else 0))
    if started not in (0, trainer.world_size):
        raise InputError(f"{started} processes were started; --trainer.devices times --trainer.num_nodes must match")
    if model.method.probes + model.method.directions and trainer.predict_loop.inference_mode:
        raise InputError("probes need gradients, so --trainer.inference_mode must be false")
    if not data.utterances:
        raise InputError("--data.speakers leaves no utterances")

    identity = _identity(cli, model, data)
    folder = RunFolder(cli.config.out or _default_folder(data.corpus, identity))
    folder.check(identity)
    state = "This run was already finished, in" if folder.finished else "Wrote"
    if not folder.finished:
        config = cli.parser.dump(cli.config)
        tracker = Tracker(Tracking(**cli.config.wandb), folder.path, _flattened(yaml.safe_load(config)))
        trainer.callbacks += [Writer(folder, data), Progress(data), Evaluation(folder, data, tracker)]  # type: ignore[attr-defined]
        with stopped_by_sigterm(trainer), folder.claim(identity, config) if trainer.is_global_zero else nullcontext():
            trainer.predict(model, datamodule=data, return_predictions=False)
    if trainer.is_global_zero:
        summary = folder.summary()
        print_summary(summary)
        if summary["totals"]["skipped"]:
            print(f"{folder.path / 'skipped.csv'} says why utterances were skipped.")
        print(f"{state} {folder.path}")


def _identity(cli: Predict, model: Detector, data: SpeechDataModule) -> Identity:
    """All that decides the rows. Devices, batch sizes and paths do not."""
    device, width = cli.trainer.strategy.root_device, model.flow.dit.shape.width
    settings = {f"model.{name}": value for name, value in asdict(model.method).items()} | {
        "model.flow (weights)": model.flow.identity,
        "model.precision": choose_precision(model.arithmetic, device, width),
        "model.baselines": cli.config.model.baselines and (cli.config.model.ctc or True),
        "data.level": data.level,
        "data.lexicon": hashlib.sha256(repr(data.lexicon.own).encode()).hexdigest()[:16],
    }
    return {"settings": settings, "utterances": data.digests()}


def _default_folder(corpus: str, identity: Identity) -> Path:
    """Named after the run's content, so that the same command finds it again. A sweep trial gets its own."""
    trial = os.environ.get("WANDB_RUN_ID", "") if "WANDB_SWEEP_ID" in os.environ else ""
    return Path("runs", f"{corpus}-{hashlib.sha256(json.dumps([identity, trial]).encode()).hexdigest()[:8]}")


def _flattened(config: dict[str, Any]) -> dict[str, Any]:
    """With the dotted names that sweeps use."""
    return {f"{part}.{name}": value for part in ("model", "data") for name, value in config[part].items()}
