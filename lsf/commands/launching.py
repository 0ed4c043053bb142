"""Starting several ranks."""

import os
from datetime import timedelta

import torch
from lightning import Trainer
from lightning.fabric.plugins.environments import SLURMEnvironment
from lightning.pytorch.strategies import DDPStrategy

from datamodules.records import InputError

PATIENCE = timedelta(days=7)  # a rank that finishes first waits this long for the others


def parallel_strategy(
    strategy: object, accelerator: object, devices: list[int] | str | int, nodes: int
) -> DDPStrategy | None:
    """A patient DDP, where the trainer's options ask for several ranks and no other strategy."""
    if devices in ("auto", -1):
        several = accelerator != "cpu" and torch.cuda.device_count() > 1
    else:
        several = len(devices) > 1 if isinstance(devices, list) else str(devices) != "1"
    if strategy != "ddp" and not (strategy == "auto" and (several or nodes > 1)):
        return None
    slurm = SLURMEnvironment(auto_requeue=False) if SLURMEnvironment.detect() else None
    return DDPStrategy(timeout=PATIENCE, cluster_environment=slurm)


def check_started_processes(trainer: Trainer) -> None:
    tasks = os.environ["SLURM_NTASKS"] if SLURMEnvironment.detect() else 0
    started = int(os.environ.get("WORLD_SIZE") or tasks)
    if started not in (0, trainer.world_size):
        raise InputError(
            f"{started} processes were started;"
            " --trainer.devices times --trainer.num_nodes must match"
        )
