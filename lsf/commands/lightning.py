"""What `predict` and `fit` share of LightningCLI."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.cli import LightningCLI

from datamodules.module import SpeechDataModule
from datamodules.records import InputError
from lsf.presets import with_presets


class Command(LightningCLI):
    def __init__(self, name: str, model: type[LightningModule], arguments: Sequence[str], **trainer: Any) -> None:
        logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
        logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", module="lightning|jsonargparse")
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
            args=with_presets(arguments),
            run=False,
            auto_configure_optimizers=False,
        )

    def before_instantiate_classes(self) -> None:
        if str(self.config.trainer.precision) not in ("None", "32", "32-true"):
            raise InputError("--trainer.precision would round times and the ODE's state; see --model.precision")
