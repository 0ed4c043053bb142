"""Reading F5-TTS checkpoints into the tuned DiT."""

import re
from pathlib import Path
from typing import Literal

import torch
from safetensors.torch import load_file
from torch import Tensor

from datamodules.files import file_hash
from datamodules.records import InputError
from lsf.flows.f5 import BINS, F5, read_vocabulary
from lsf.flows.hub import fetch
from lsf.flows.layout import Shape

Architecture = Literal["F5TTS_v1_Base", "F5TTS_v1_Small", "F5TTS_Base", "F5TTS_Small"]
REPOSITORY = "SWivid/F5-TTS"
RELEASED = {"F5TTS_v1_Base": "model_1250000", "F5TTS_Base": "model_1200000"}
RENAMED = {
    r"time_embed\.time_mlp": "dit.time",
    r"text_embed\.(text_embed|text_blocks)": r"\1",
    r"input_embed\.conv_pos_embed\.conv1d\.0": "dit.position.0",
    r"input_embed\.conv_pos_embed\.conv1d\.2": "dit.position.1",
    r"input_embed\.proj": "dit.condition_in",
    r"transformer_blocks\.(\d+)\.attn_norm\.linear": r"dit.modulations.\1",
    r"transformer_blocks\.(\d+)\.attn\.to_([qkv])": r"dit.blocks.\1.\2",
    r"transformer_blocks\.(\d+)\.attn\.to_out\.0": r"dit.blocks.\1.out",
    r"transformer_blocks\.(\d+)\.ff\.ff\.0\.0": r"dit.blocks.\1.up",
    r"transformer_blocks\.(\d+)\.ff\.ff\.2": r"dit.blocks.\1.down",
    r"proj_out": "dit.state_out",
}
EXTRAS = r"initted|step|mel_spec\..*|rotary_embed\.inv_freq"


def load_f5(checkpoint: Path | None = None, architecture: Architecture | None = None) -> F5:
    """The released weights, or a local checkpoint with its own `vocab.txt` beside it if it has one."""
    if checkpoint is None:
        checkpoint = _released(architecture or "F5TTS_v1_Base")
    if not checkpoint.is_file():
        raise InputError(f"{checkpoint}: no such checkpoint")
    architecture = architecture or _named_architecture(checkpoint)
    own = checkpoint.with_name("vocab.txt")
    vocabulary = read_vocabulary(own if own.is_file() else None)
    try:
        flow = from_state(_read(checkpoint), vocabulary, v1="v1" in architecture)
    except Exception as error:  # from pickle, zip, safetensors or a strict load
        raise InputError(f"{checkpoint}: not an F5-TTS checkpoint ({str(error)[:300]})") from error
    if max(vocabulary.values()) + 2 > flow.text_embed.num_embeddings:
        raise InputError(f"{checkpoint}: has fewer tokens than the vocabulary; put its vocab.txt beside it")
    flow.identity = f"{architecture} {file_hash(checkpoint)}" + (f" {file_hash(own)}" if own.is_file() else "")
    return flow


def _released(architecture: Architecture) -> Path:
    if architecture not in RELEASED:
        raise InputError(f"{architecture} has no released weights; give --model.checkpoint")
    try:
        return fetch(REPOSITORY, f"{architecture}/{RELEASED[architecture]}.safetensors")
    except InputError as error:
        raise InputError(f"{error}\nDownload it there (CC-BY-NC) and pass it as --model.checkpoint.") from error


def _named_architecture(checkpoint: Path) -> Architecture:
    """v0 and v1 have the same tensors and give different results, so only a name can tell them apart."""
    name = f"{checkpoint.absolute().parent.name}/{checkpoint.stem}"
    for size in ("Base", "Small"):
        for architecture in (f"F5TTS_v1_{size}", f"F5TTS_{size}"):
            if architecture.lower() in name.lower():
                return architecture  # type: ignore[return-value]
    for architecture, stem in RELEASED.items():
        if checkpoint.stem == stem:
            return architecture  # type: ignore[return-value]
    raise InputError(
        f"{checkpoint}: v0 and v1 checkpoints look alike; add --model.architecture with one of"
        " F5TTS_v1_Base, F5TTS_v1_Small, F5TTS_Base, F5TTS_Small"
    )


def _read(path: Path) -> dict[str, Tensor]:
    if path.suffix == ".safetensors":
        return load_file(path)
    saved = torch.load(path, map_location="cpu", weights_only=True)
    return saved.get("ema_model_state_dict") or saved.get("model_state_dict") or saved


def from_state(saved: dict[str, Tensor], vocabulary: dict[str, int], v1: bool) -> F5:
    """Sizes come from the tensors. Every tensor must be used."""
    state = {}
    for key, tensor in saved.items():
        key = key.removeprefix("ema_model.").removeprefix("transformer.")
        if not re.fullmatch(EXTRAS, key):
            for old, new in RENAMED.items():
                key = re.sub(f"^{old}", new, key)
            state[key] = tensor.float()
    depth = sum(key.endswith(".q.weight") for key in state)
    for kind in ("weight", "bias"):
        state[f"dit.modulations.{depth}.{kind}"] = state.pop(f"norm_out.linear.{kind}")
        for i in range(depth):
            state[f"dit.blocks.{i}.qkv.{kind}"] = torch.cat([state.pop(f"dit.blocks.{i}.{p}.{kind}") for p in "qkv"])
    joint = state["dit.condition_in.weight"]
    state["dit.state_in.weight"] = joint[:, :BINS].contiguous()
    state["dit.condition_in.weight"] = joint[:, BINS:].contiguous()

    (tokens, text_width), width = state["text_embed.weight"].shape, len(joint)
    shape = Shape(BINS, text_width, width, depth, heads=width // 64, rotary_heads=None if v1 else 1)
    with torch.device("meta"):
        flow = F5(shape, vocabulary, tokens, sum(key.endswith("dwconv.weight") for key in state), v1)
    # Copies, so that the file's mapping is released.
    flow.load_state_dict({key: state.pop(key).clone() for key in list(state)}, assign=True)
    return flow.eval().requires_grad_(False)
