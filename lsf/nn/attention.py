"""Attention with rotary positions, over all frames or a band of them."""

import torch
from torch import Tensor
from torch.nn import functional as F


def split_heads(qkv: Tensor, heads: int, rotation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Queries, keys and values (frames, heads, channels), the first two turned by position."""
    q, k, v = qkv.unflatten(-1, (3, heads, -1)).unbind(1)
    # A view of the values would keep all of qkv alive for the backward pass.
    return _rotate(q, rotation), _rotate(k, rotation), v.clone()


def _rotate(x: Tensor, rotation: Tensor) -> Tensor:
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotation).flatten(-2).to(x.dtype)


def banded_attention(q: Tensor, k: Tensor, v: Tensor, reach: int, block: int = 24) -> Tensor:
    """Attention within `reach` frames, block by block, so that its cost is linear in the length."""
    length = q.shape[2]
    window = block + 2 * reach
    extra = -length % block
    position = torch.arange(-reach, length + extra + reach, device=q.device)
    query = position[reach:-reach].view(1, -1, block, 1)
    key = position.unfold(0, window, block)[:, None]
    allowed = ((query - key).abs() <= reach) & (key >= 0) & ((key < length) | (key == query))

    def windows(x: Tensor) -> Tensor:
        return F.pad(x, (0, 0, reach, reach + extra)).flatten(0, 1).unfold(1, window, block).mT

    queries = F.pad(q, (0, 0, 0, extra)).flatten(0, 1).unflatten(1, (-1, block))
    attended = F.scaled_dot_product_attention(queries, windows(k), windows(v), allowed)
    return attended.flatten(1, 2)[:, :length].unflatten(0, q.shape[:2])
