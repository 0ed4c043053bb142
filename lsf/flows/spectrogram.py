"""Log-mel spectrograms."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

SLANEY_KNEE = 15.0  # mels at 1 kHz, below which Slaney's scale is linear
SLANEY_STEP = math.log(6.4) / 27


@cache
def htk_filters(rate: int, size: int, bins: int) -> Tensor:
    """(frequencies, bins) of triangles on the HTK scale, not normalised."""
    top = torch.tensor(1 + rate / 2 / 700).log10() * 2595
    return _triangles(
        700 * (10 ** (torch.linspace(0, float(top), bins + 2) / 2595) - 1), rate, size
    )


@cache
def slaney_filters(rate: int, size: int, bins: int) -> Tensor:
    """(frequencies, bins) of triangles on Slaney's scale, each of unit area."""
    mels = torch.linspace(0, SLANEY_KNEE + math.log(rate / 2000) / SLANEY_STEP, bins + 2)
    above_knee = (SLANEY_STEP * (mels - SLANEY_KNEE)).exp()
    edges = 1000 * torch.where(mels < SLANEY_KNEE, mels / SLANEY_KNEE, above_knee)
    return _triangles(edges, rate, size) * 2 / (edges[2:] - edges[:-2])


def _triangles(edges: Tensor, rate: int, size: int) -> Tensor:
    offsets = edges - torch.linspace(0, rate / 2, size // 2 + 1)[:, None]
    rising = -offsets[:, :-2] / edges.diff()[:-1]
    falling = offsets[:, 2:] / edges.diff()[1:]
    return torch.minimum(rising, falling).clamp(min=0)


def magnitudes(samples: Tensor, size: int, hop: int, centred: bool = True) -> Tensor:
    """(frames, frequencies). If `centred`, frame i is centred on sample i * hop."""
    samples = F.pad(samples, (0, max(size - len(samples), 0)))
    window = torch.hann_window(size)
    return (
        torch.stft(samples, size, hop, window=window, center=centred, return_complex=True).abs().T
    )


def log_mel(
    samples: Tensor, rate: int, size: int, hop: int, bins: int, floor: float = 1e-5
) -> Tensor:
    """(frames, bins) of log magnitudes on the HTK scale."""
    return (magnitudes(samples, size, hop) @ htk_filters(rate, size, bins)).clamp(min=floor).log()
