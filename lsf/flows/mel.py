"""Log-mel spectrograms."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F


@cache
def _filters(rate: int, size: int, bins: int) -> Tensor:
    """Triangles on the HTK scale, not normalised."""
    top = torch.tensor(1 + rate / 2 / 700).log10() * 2595
    edges = 700 * (10 ** (torch.linspace(0, float(top), bins + 2) / 2595) - 1)
    offsets = edges - torch.linspace(0, rate / 2, size // 2 + 1)[:, None]
    return torch.minimum(-offsets[:, :-2] / edges.diff()[:-1], offsets[:, 2:] / edges.diff()[1:]).clamp(min=0)


def log_mel(samples: Tensor, rate: int, size: int, hop: int, bins: int, floor: float = 1e-5) -> Tensor:
    """(frames, bins) of log magnitudes. Frame i is centred on sample i * hop."""
    samples = F.pad(samples, (0, max(size - len(samples), 0)))
    spectrum = torch.stft(samples, size, hop, window=torch.hann_window(size), return_complex=True).abs()
    return (spectrum.T @ _filters(rate, size, bins)).clamp(min=floor).log()
