"""Flows by name."""

from pathlib import Path

import torch

from datamodules.plugins import import_plugin
from datamodules.records import InputError
from lsf.flows.base import Flow
from lsf.flows.calibration import Calibration
from lsf.flows.f5.checkpoint import Architecture
from lsf.flows.f5.loading import load_tts

BUNDLED = Path(__file__).with_name("bundled")
TTS_FLOWS: dict[str, Architecture] = {"f5": "F5TTS_v1_Base", "e2": "E2TTS_Base"}


def load_flow(
    flow: Flow | str | Path,
    checkpoint: Path | str | None = None,
    architecture: Architecture | None = None,
    encoder: str | None = None,
) -> Flow:
    """A flow by its name, its folder or the import path of its class.

    `checkpoint` and `architecture` choose the weights of `f5` and `e2`. `encoder` is where to find
    a phone-conditioned flow's encoder, if not under the name that it was trained with.
    """
    name = type(flow).__name__ if isinstance(flow, Flow) else str(flow)
    if name in TTS_FLOWS:
        if checkpoint is None:
            architecture = architecture or TTS_FLOWS[name]
        return load_tts(Path(checkpoint) if checkpoint else None, architecture)
    if checkpoint or architecture:
        raise InputError(f"a checkpoint and an architecture are for f5 and e2, not for {name!r}")
    if isinstance(flow, Flow):
        return flow
    bundled = {folder.name: folder for folder in sorted(BUNDLED.iterdir())}
    folder = bundled.get(name, Path(name))
    if folder.is_dir():
        from lsf.flows.phone.storage import load_phone_flow  # other flows need no numba

        return load_phone_flow(folder, encoder)
    if "." in name and all(part.isidentifier() for part in name.split(".")):
        return _imported(name)
    names = ", ".join([*bundled, *TTS_FLOWS])
    raise InputError(
        f"unknown flow {name!r}: use {names}, a folder written by `lsf fit` or an import path"
    )


def load_calibrated(flow: Flow | str | Path, encoder: str | None) -> tuple[Flow, Calibration]:
    """A flow that can grade phones from 0 to 100. One that is named is made ready to score."""
    loaded = None if flow in TTS_FLOWS else load_flow(flow, encoder=encoder)
    if loaded is None or loaded.calibration is None:
        name = type(flow).__name__ if isinstance(flow, Flow) else flow
        raise InputError(
            f"the {name} flow has no calibration to grade with; `lsf predict` gives its raw scores"
        )
    if loaded is not flow:
        loaded.to("cuda" if torch.cuda.is_available() else "cpu").freeze()
    return loaded, loaded.calibration


def _imported(path: str) -> Flow:
    found = import_plugin(path)
    flow = found() if callable(found) and not isinstance(found, Flow) else found
    if not isinstance(flow, Flow):
        raise InputError(f"{path} is not an lsf.Flow, nor a function that returns one")
    return flow
