"""What `predict` and `fit` share of LightningCLI."""

import logging
import re
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from datamodules.module import SpeechDataModule
from datamodules.plugins import search_working_folder
from datamodules.records import InputError
from lsf.commands.launching import cluster_environment, meet_other_processes, parallel_strategy
from lsf.commands.presets import with_presets

# Declared here, because the trainer's own annotation can parse 1 batch as 1.0, which is all.
BATCH_LIMITS = ("limit_train_batches", "limit_predict_batches")


class Command(LightningCLI):
    def __init__(
        self, name: str, model: type[LightningModule], arguments: Sequence[str], **trainer: Any
    ) -> None:
        for package in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(package).setLevel(logging.WARNING)  # no banners
        # Lightning's own call into torch, which a user can do nothing about.
        warnings.filterwarnings("ignore", r"`isinstance\(treespec, LeafSpec\)` is deprecated")
        search_working_folder()
        # A wandb agent writes a null as Python prints it.
        self.arguments = [
            re.sub(r"^(--[\w.]+)=None$", r"\1=null", a) for a in with_presets(arguments)
        ]
        defaults = {
            "accelerator": "cuda" if torch.cuda.is_available() else "cpu",  # MPS has no float64
            "logger": False,
            "enable_checkpointing": False,
            "enable_model_summary": False,
        }
        super().__init__(
            model,
            SpeechDataModule,
            save_config_callback=None,
            trainer_defaults=defaults | trainer,
            seed_everything_default=0,
            parser_kwargs={"prog": f"lsf {name}", "description": self.__doc__},
            run=False,
            auto_configure_optimizers=False,
        )

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        """The data comes first, so that a wrong folder is refused before any weights load."""
        parser.add_class_arguments(
            Trainer, "trainer", skip=set(BATCH_LIMITS), fail_untyped=False, instantiate=False
        )
        for name in BATCH_LIMITS:
            meaning = "A number of batches, or a fraction of them."
            parser.add_argument(f"--trainer.{name}", type=int | float | None, help=meaning)
        parser.set_defaults({f"trainer.{k}": v for k, v in self.trainer_defaults.items()})
        parser.add_lightning_class_args(SpeechDataModule, "data")
        assert self.model_class is not None
        parser.add_lightning_class_args(self.model_class, "model")

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        asked = self.config.trainer
        strategy = parallel_strategy(
            asked.strategy, asked.accelerator, asked.devices, asked.num_nodes
        )
        if strategy:
            kwargs["strategy"] = strategy
        if not asked.plugins and (environment := cluster_environment()):
            kwargs["plugins"] = [environment]
        try:
            trainer = super().instantiate_trainer(**kwargs)
        except ValueError as error:  # such as SLURM's tasks not matching the devices
            raise InputError(str(error)) from error
        self.meeting = meet_other_processes(trainer)
        return trainer

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """The subcommand's own arguments; `sys.argv` stays whole for the other ranks."""
        self.config = parser.parse_args(self.arguments)
