"""The DiT's blocks, cut at their attention calls. What lies between two calls compiles as one."""

import os
import shutil
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lsf.nn.attention import rotate

QKV = tuple[Tensor, Tensor, Tensor]  # each (frames, heads, channels)


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    if shift.ndim == 1:  # one time for all rows, so the norm's own affine map does it
        return F.layer_norm(x, x.shape[-1:], 1 + scale, shift, 1e-6)
    return torch.addcmul(shift, F.layer_norm(x, x.shape[-1:], eps=1e-6), 1 + scale)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv: nn.Module = nn.Linear(width, 3 * width)
        self.out: nn.Module = nn.Linear(width, width)
        self.up: nn.Module = nn.Linear(width, 2 * width)
        self.down: nn.Module = nn.Linear(2 * width, width)


def before_attention(block: Block, modulation: Tensor, x: Tensor, rotation: Tensor) -> QKV:
    shift, scale, *_ = modulation.chunk(6, -1)
    qkv = block.qkv(modulate(x, shift, scale))
    q, k, v = qkv.flatten(0, -2).unflatten(1, (3, block.heads, -1)).unbind(1)
    # A view of the values would keep all of qkv alive for the backward pass.
    return rotate(q, rotation), rotate(k, rotation), v.clone()


def after_attention(block: Block, modulation: Tensor, x: Tensor, attended: Tensor) -> Tensor:
    _, _, gate, shift, scale, last_gate = modulation.chunk(6, -1)
    x = torch.addcmul(x, gate, block.out(attended.reshape(x.shape)))
    inner = F.gelu(block.up(modulate(x, shift, scale)), approximate="tanh")
    return torch.addcmul(x, last_gate, block.down(inner))


def between_attentions(
    blocks: tuple[Block, Block],
    modulations: tuple[Tensor, Tensor],
    x: Tensor,
    attended: Tensor,
    rotation: Tensor,
) -> tuple[Tensor, QKV]:
    x = after_attention(blocks[0], modulations[0], x, attended)
    return x, before_attention(blocks[1], modulations[1], x, rotation)


class Regions(NamedTuple):
    before: Callable[..., QKV] = before_attention
    between: Callable[..., tuple[Tensor, QKV]] = between_attentions
    after: Callable[..., Tensor] = after_attention


@cache
def compiled_regions() -> Regions:
    """Each serves every block and every length."""
    from torch._functorch import config

    config.donated_buffer = False  # several probes reuse one graph
    return Regions._make(torch.compile(region, dynamic=True) for region in Regions())


def can_compile(device: torch.device) -> bool:
    """On CUDA that takes Triton, a card that it supports, and a C compiler for its launchers."""
    from torch.utils._triton import has_triton

    compilers = (os.environ.get("CC", "gcc"), "clang")
    return device.type == "cuda" and has_triton() and any(map(shutil.which, compilers))
