"""F5-TTS: its mel spectrogram, its character tokens and its text encoder."""

import re
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.audio import resample
from datamodules.records import InputError, Recording
from datamodules.text import TAG
from lsf.flows.base import Flow, Sample
from lsf.flows.dit import DiT
from lsf.flows.layout import Shape
from lsf.flows.mel import log_mel

RATE, HOP, BINS = 24_000, 256, 100
QUIET = 0.1  # RMS below which audio is raised
PUNCTUATION = str.maketrans({";": ",", "“": '"', "”": '"', "‘": "'", "’": "'"})


def mel(samples: Tensor) -> Tensor:
    return log_mel(samples, RATE, 1024, HOP, BINS)


def read_vocabulary(path: Path | None = None) -> dict[str, int]:
    """The released vocabulary comes with the f5-tts package, which is slow to import and so is only located."""
    if path is None:
        package = find_spec("f5_tts")
        if package is None or not package.submodule_search_locations:
            raise InputError("F5-TTS's vocabulary comes with the f5 extra: pip install '.[f5]' in lsf's folder")
        path = Path(next(iter(package.submodule_search_locations)), "infer/examples/vocab.txt")
    with path.open(encoding="utf-8") as lines:
        return {line.removesuffix("\n"): i for i, line in enumerate(lines)}


def characters(text: str) -> str:
    """English text as F5-TTS splits it: a space goes before any longer run that follows punctuation."""
    import rjieba

    spaced = ""
    for run in rjieba.cut(text.translate(PUNCTUATION)):
        apart = spaced and run.isascii() and len(run) > 1 and spaced[-1] not in " :'\""
        spaced += f" {run}" if apart else run
    return spaced


class ConvNeXt(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.dwconv = nn.Conv1d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.pwconv1, self.pwconv2 = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.grn = nn.ParameterDict({name: torch.zeros(1, 1, 2 * width) for name in ("gamma", "beta")})

    def forward(self, x: Tensor) -> Tensor:
        hidden = F.gelu(self.pwconv1(self.norm(self.dwconv(x.mT).mT)))
        energy = hidden.norm(dim=1, keepdim=True)  # over time, so rows cannot be padded
        gain = 1 + self.grn["gamma"] * energy / (energy.mean(-1, keepdim=True) + 1e-6)
        return x + self.pwconv2(gain * hidden + self.grn["beta"])


class F5(Flow):
    frames_per_second = RATE / HOP

    def __init__(self, shape: Shape, vocabulary: dict[str, int], tokens: int, text_depth: int, v1: bool) -> None:
        super().__init__()
        self.vocabulary, self.v1 = vocabulary, v1
        self.dit = DiT(shape)
        self.text_embed = nn.Embedding(tokens, shape.text_width)  # 0 is the filler
        self.text_blocks = nn.ModuleList(ConvNeXt(shape.text_width) for _ in range(text_depth))

    def tokens(self, text: str) -> Tensor:
        """Unknown characters become spaces, as in F5-TTS."""
        plain = " ".join(re.sub(TAG, " ", text).lower().split())
        return torch.tensor([self.vocabulary.get(c, 0) for c in characters(plain)], dtype=torch.long)

    def sample(self, recording: Recording) -> Sample:
        loudness = float(torch.from_numpy(recording.samples).square().mean().sqrt())
        raised = recording.samples * max(QUIET / max(loudness, 1e-9), 1)
        features = mel(torch.from_numpy(resample(raised, recording.rate, RATE)))
        if len(self.tokens(recording.text)) > len(features):
            raise InputError(f"the text is too long for {recording.seconds:.2f} s of audio")
        spans = self.frame_spans(recording.segments, recording.offset, len(features))
        return Sample(recording, features.to(self.device), spans)

    def text(self, sample: Sample, given: bool) -> Tensor:
        tokens, frames = self.tokens(sample.recording.text) + 1, len(sample.features)
        ids = F.pad(tokens, (0, frames - len(tokens))).to(self.device)
        keep = (ids > 0)[:, None] if self.v1 else 1  # so v1's null condition still knows the text's length
        width = self.text_embed.embedding_dim
        angles = torch.arange(frames)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
        hidden = self.text_embed(ids * given) + torch.cat([angles.cos(), angles.sin()], -1).to(self.device)
        for block in self.text_blocks:
            hidden = block((hidden * keep)[None])[0]
        return hidden * keep if self.text_blocks else self.text_embed(ids * given)
