"""Flows by name."""

from pathlib import Path

from datamodules.records import InputError
from lsf.flows.base import Flow
from lsf.flows.f5_checkpoint import Architecture, load_f5
from lsf.flows.phone_flow import PhoneFlow

BUNDLED = Path(__file__).with_name("bundled")


def load_flow(
    name: str, checkpoint: Path | None = None, architecture: Architecture | None = None, encoder: str | None = None
) -> Flow:
    if name == "f5":
        return load_f5(checkpoint, architecture)
    if checkpoint or architecture:
        raise InputError(f"a checkpoint and an architecture are for the f5 flow, and the flow is {name!r}")
    folder = BUNDLED / name if name in ("mel", "wav2vec2") else Path(name)
    if not folder.is_dir():
        raise InputError(f"unknown flow {name!r}: use f5, mel, wav2vec2 or a folder written by `lsf fit`")
    return PhoneFlow.load(folder, encoder)
