"""From a checkpoint to a flow. Sizes come from the tensors, and every tensor must be used."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from datamodules.files import file_hash
from datamodules.records import InputError, check_choice
from lsf.flows.base import Flow
from lsf.flows.f5.checkpoint import (
    Architecture,
    fetch_released,
    guess_architecture,
    read_weights,
    takes_bigvgan_mel,
)
from lsf.flows.f5.inputs import TTS_BINS, TTSFlow, Vocabulary, bigvgan_mel, read_vocabulary
from lsf.flows.f5.stock import StockFlow
from lsf.flows.f5.tuned import F5
from lsf.nn.layout import Shape

HEAD_WIDTH = 64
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


def load_tts(checkpoint: Path | None, architecture: Architecture | None) -> Flow:
    """Released weights, or a checkpoint with its own `vocab.txt` beside it if it has one."""
    if architecture:
        check_choice("architecture", architecture, Architecture)
    checkpoint = checkpoint or fetch_released(architecture or "F5TTS_v1_Base")
    if not checkpoint.is_file():
        raise InputError(f"{checkpoint}: no such checkpoint")
    own_vocabulary = checkpoint.with_name("vocab.txt")
    vocabulary = read_vocabulary(own_vocabulary if own_vocabulary.is_file() else None)
    with _blaming(checkpoint):
        weights = read_weights(checkpoint)
        tokens = len(weights["text_embed.text_embed.weight"]) - 1  # less the filler
    architecture = architecture or guess_architecture(checkpoint, weights)
    if tokens != max(vocabulary.values()) + 1 and not own_vocabulary.is_file():
        raise InputError(
            f"{checkpoint}: has {tokens:,} tokens, so its vocabulary is not the released one;"
            " put its vocab.txt beside it"
        )
    if tokens <= max(vocabulary.values()):
        raise InputError(f"{checkpoint}: has fewer tokens than {own_vocabulary}")
    with _blaming(checkpoint):
        if architecture.startswith("E2"):
            flow: TTSFlow = e2_from_weights(weights, vocabulary)
        else:
            flow = f5_from_weights(weights, vocabulary, v1="v1" in architecture)
    files = [path for path in (checkpoint, own_vocabulary) if path.is_file()]
    flow.origin = " ".join([architecture, *map(file_hash, files)])
    if takes_bigvgan_mel(checkpoint, architecture):
        flow.mel = bigvgan_mel
        flow.origin += " BigVGAN mel"
    return flow.eval().requires_grad_(False)


@contextmanager
def _blaming(checkpoint: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # from pickle, zip, safetensors or a strict load
        cause = str(error)[:300]
        raise InputError(f"{checkpoint}: not an F5-TTS or E2-TTS checkpoint ({cause})") from error


def e2_from_weights(weights: dict[str, Tensor], vocabulary: Vocabulary) -> StockFlow:
    from f5_tts.model import UNetT

    tokens, text_width = weights["text_embed.text_embed.weight"].shape
    width = weights["proj_out.weight"].shape[1]
    backbone = UNetT(
        dim=width,
        depth=sum(key.endswith("to_q.weight") for key in weights),
        heads=len(weights["layers.0.2.to_q.weight"]) // HEAD_WIDTH,
        ff_mult=len(weights["layers.0.4.ff.0.0.weight"]) // width,
        text_num_embeds=tokens - 1,
        text_dim=text_width,
        conv_layers=sum(key.endswith("dwconv.weight") for key in weights),
        text_mask_padding=False,
        pe_attn_head=1,
    )
    backbone.load_state_dict(weights | {"rotary_embed.inv_freq": backbone.rotary_embed.inv_freq})
    return StockFlow(backbone, vocabulary)


def f5_from_weights(weights: dict[str, Tensor], vocabulary: Vocabulary, v1: bool) -> F5:
    """Empties `weights`, so that they are not held twice."""
    state = {_renamed(key): weights.pop(key) for key in list(weights)}
    depth = sum(key.endswith(".q.weight") for key in state)
    for kind in ("weight", "bias"):
        state[f"dit.modulations.{depth}.{kind}"] = state.pop(f"norm_out.linear.{kind}")
        for i in range(depth):
            apart = [state.pop(f"dit.blocks.{i}.{projection}.{kind}") for projection in "qkv"]
            state[f"dit.blocks.{i}.qkv.{kind}"] = torch.cat(apart)
    joint = state["dit.condition_in.weight"]
    state["dit.state_in.weight"] = joint[:, :TTS_BINS].contiguous()
    state["dit.condition_in.weight"] = joint[:, TTS_BINS:].contiguous()

    tokens, text_width = state["text_embed.weight"].shape
    text_depth = sum(key.endswith("dwconv.weight") for key in state)
    width = len(joint)
    shape = Shape(TTS_BINS, text_width, width, depth, width // HEAD_WIDTH, None if v1 else 1)
    with torch.device("meta"):
        flow = F5(shape, vocabulary, tokens, text_depth, v1)
    # Copies, so that the file's mapping is released.
    flow.load_state_dict({key: state.pop(key).clone() for key in list(state)}, assign=True)
    return flow.eval().requires_grad_(False)


def _renamed(key: str) -> str:
    for old, new in RENAMED.items():
        key = re.sub(f"^{old}", new, key)
    return key
