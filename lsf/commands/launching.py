"""Starting several ranks: by ourselves, under torchrun, or under SLURM's srun."""

import os
from datetime import timedelta

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy
from torch.distributed import DistError, TCPStore

from datamodules.records import InputError

PATIENCE = timedelta(days=7)  # a rank that finishes first waits this long for the others
START_UP = timedelta(minutes=5)  # for the other tasks of a job step to appear
START_UP_WITHOUT_STEP = timedelta(seconds=30)


def slurm_tasks() -> int:
    """How many processes SLURM is meant to have started. torchrun inside a job starts its own."""
    if TorchElasticEnvironment.detect() or not SLURMEnvironment.detect():
        return 0
    return int(os.environ.get("SLURM_STEP_NUM_TASKS") or os.environ["SLURM_NTASKS"])


def cluster_environment() -> ClusterEnvironment | None:
    """None leaves the choice to Lightning. A job of one task starts its other ranks itself."""
    tasks = slurm_tasks()
    if tasks <= 1:
        return LightningEnvironment() if tasks else None
    try:
        return SLURMEnvironment(auto_requeue=False)
    except RuntimeError as error:
        raise InputError(str(error)) from error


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
    return DDPStrategy(timeout=PATIENCE)


def meet_other_processes(trainer: Trainer) -> TCPStore | None:
    """Check that the ranks asked for were started. Keep the result until the run has ended."""
    tasks = slurm_tasks()
    started = tasks if tasks > 1 else int(os.environ.get("WORLD_SIZE", 0))
    ranks = trainer.num_devices * trainer.num_nodes
    if started not in (0, ranks):
        raise InputError(
            f"{started} processes were started or planned;"
            " --trainer.devices times --trainer.num_nodes must match"
        )
    if tasks == 1 and trainer.num_nodes > 1:
        raise InputError("this SLURM job has one task; start one for each device with srun")
    if tasks <= 1:
        return None
    slurm = SLURMEnvironment(auto_requeue=False)
    timeout = START_UP if "SLURM_STEP_ID" in os.environ else START_UP_WITHOUT_STEP
    is_first = slurm.global_rank() == 0
    try:
        # The process group's own store shares this port later.
        return TCPStore(
            slurm.main_address, slurm.main_port, tasks, is_first, timeout, multi_tenant=True
        )
    except DistError as error:
        raise InputError(
            f"the job's {tasks} tasks did not all start within {timeout.seconds} s."
            " Put srun before the command, or ask SLURM for one task"
        ) from error
