"""F5-TTS on the tuned DiT."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lsf.flows.base import Sample
from lsf.flows.f5.inputs import TTSFlow, Vocabulary, tokenize
from lsf.flows.packed import PackedFlow
from lsf.nn.dit import DiT
from lsf.nn.layout import Shape


class ConvNeXt(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.dwconv = nn.Conv1d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.pwconv1 = nn.Linear(width, 2 * width)
        self.pwconv2 = nn.Linear(2 * width, width)
        self.grn = nn.ParameterDict({n: torch.zeros(1, 1, 2 * width) for n in ("gamma", "beta")})

    def forward(self, x: Tensor) -> Tensor:
        hidden = F.gelu(self.pwconv1(self.norm(self.dwconv(x.mT).mT)))
        energy = hidden.norm(dim=1, keepdim=True)  # over time, so rows cannot be padded
        gain = 1 + self.grn["gamma"] * energy / (energy.mean(-1, keepdim=True) + 1e-6)
        return x + self.pwconv2(gain * hidden + self.grn["beta"])


class F5(PackedFlow, TTSFlow):
    def __init__(
        self, shape: Shape, vocabulary: Vocabulary, tokens: int, text_depth: int, v1: bool
    ) -> None:
        super().__init__(DiT(shape))
        self.vocabulary = vocabulary
        self.v1 = v1
        self.text_embed = nn.Embedding(tokens, shape.text_width)  # 0 is the filler
        self.text_blocks = nn.ModuleList(ConvNeXt(shape.text_width) for _ in range(text_depth))

    def condition(self, sample: Sample, given: bool) -> Tensor:
        frames = len(sample.features)
        tokens = tokenize(sample.recording.text, self.vocabulary) + 1
        ids = F.pad(tokens, (0, frames - len(tokens))).to(self.device)
        hidden = self.text_embed(ids * given)
        if not self.text_blocks:
            return hidden
        # So v1's null condition still knows the text's length.
        keep = (ids > 0)[:, None] if self.v1 else 1
        hidden = hidden + _positions(frames, self.text_embed.embedding_dim).to(self.device)
        for block in self.text_blocks:
            hidden = block((hidden * keep)[None])[0]
        return hidden * keep


def _positions(frames: int, width: int) -> Tensor:
    angles = torch.arange(frames)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.cat([angles.cos(), angles.sin()], -1)
