"""Finding and reading the checkpoints of F5-TTS and E2-TTS."""

import re
from pathlib import Path
from typing import Literal, get_args

import torch
from safetensors.torch import load_file
from torch import Tensor

from datamodules.records import InputError
from lsf.flows.hub import fetch

Architecture = Literal[
    "F5TTS_v1_Base",
    "F5TTS_v1_Small",
    "F5TTS_Base_bigvgan",
    "F5TTS_Base",
    "F5TTS_Small",
    "E2TTS_Base",
    "E2TTS_Small",
]
RELEASED: dict[Architecture, tuple[str, str]] = {
    "F5TTS_v1_Base": ("SWivid/F5-TTS", "model_1250000.safetensors"),
    "F5TTS_Base": ("SWivid/F5-TTS", "model_1200000.safetensors"),
    "F5TTS_Base_bigvgan": ("SWivid/F5-TTS", "model_1250000.pt"),
    "E2TTS_Base": ("SWivid/E2-TTS", "model_1200000.safetensors"),
}
NOT_WEIGHTS = r"initted|step|mel_spec\..*|rotary_embed\.inv_freq"


def fetch_released(architecture: Architecture) -> Path:
    if architecture not in RELEASED:
        raise InputError(f"{architecture} has no released weights; give --model.checkpoint")
    repository, name = RELEASED[architecture]
    try:
        return fetch(repository, f"{architecture}/{name}")
    except InputError as error:
        advice = "Download it there (CC-BY-NC) and pass it as --model.checkpoint."
        raise InputError(f"{error}\n{advice}") from error


def read_weights(path: Path) -> dict[str, Tensor]:
    """The backbone's tensors under its own names. EMA weights are preferred."""
    if path.suffix == ".safetensors":
        saved = load_file(path)
    else:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        saved = saved.get("ema_model_state_dict") or saved.get("model_state_dict") or saved
    return backbone_weights(saved)


def backbone_weights(saved: dict[str, Tensor]) -> dict[str, Tensor]:
    named = {re.sub(r"^(ema_model\.)?(transformer\.)?", "", key): saved[key] for key in saved}
    return {key: named[key].float() for key in named if not re.fullmatch(NOT_WEIGHTS, key)}


def takes_bigvgan_mel(checkpoint: Path, architecture: Architecture) -> bool:
    """f5-tts names a training run's folder after its mel, whatever the architecture."""
    names = architecture, checkpoint.absolute().parent.name, checkpoint.name
    return any("bigvgan" in name.lower() for name in names)


def guess_architecture(checkpoint: Path, weights: dict[str, Tensor]) -> Architecture:
    """F5-TTS v0 and v1 have the same tensors and other results, so only a name tells them apart."""
    name = f"{checkpoint.absolute().parent.name}/{checkpoint.stem}".lower()
    for architecture in get_args(Architecture):
        if architecture.lower() in name:
            return architecture
    if any(key.startswith("layers.") for key in weights):
        return "E2TTS_Base"
    for architecture, (_, released) in RELEASED.items():
        if checkpoint.name == released and released.endswith(".safetensors"):
            return architecture
    raise InputError(
        f"{checkpoint}: v0, v1 and BigVGAN checkpoints look alike;"
        f" add --model.architecture with one of {', '.join(get_args(Architecture))}"
    )
