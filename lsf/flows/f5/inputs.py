"""What F5-TTS and E2-TTS read: a mel spectrogram and character tokens."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.audio import resample
from datamodules.pronunciation.text import TAG
from datamodules.records import InputError, Recording
from lsf.flows.base import Flow
from lsf.flows.spectrogram import log_mel, magnitudes, slaney_filters

TTS_RATE = 24_000
TTS_HOP = 256
TTS_BINS = 100
QUIET = 0.1  # RMS below which audio is raised
PUNCTUATION = str.maketrans({";": ",", "“": '"', "”": '"', "‘": "'", "’": "'"})
Vocabulary = dict[str, int]


def package_file(name: str) -> Path:
    """A file of the f5-tts package, which is slow to import and so is only located."""
    package = find_spec("f5_tts")
    if package is None or not package.submodule_search_locations:
        raise InputError("this flow needs the f5 extra: pip install '.[f5]' in lsf's folder")
    return Path(next(iter(package.submodule_search_locations)), name)


def read_vocabulary(path: Path | None = None) -> Vocabulary:
    """By default, the released one."""
    with (path or package_file("infer/examples/vocab.txt")).open(encoding="utf-8") as lines:
        return {line.removesuffix("\n"): i for i, line in enumerate(lines)}


def vocos_mel(samples: Tensor) -> Tensor:
    return log_mel(samples, TTS_RATE, 1024, TTS_HOP, TTS_BINS)


def bigvgan_mel(samples: Tensor) -> Tensor:
    margin = (1024 - TTS_HOP) // 2
    long_enough = F.pad(samples, (0, max(margin + 1 - len(samples), 0)))
    padded = F.pad(long_enough[None], (margin, margin), "reflect")[0]
    spectrum = (magnitudes(padded, 1024, TTS_HOP, centred=False).square() + 1e-9).sqrt()
    return (spectrum @ slaney_filters(TTS_RATE, 1024, TTS_BINS)).clamp(min=1e-5).log()


class TTSFlow(Flow):
    """What the flows of the f5-tts package have in common."""

    frames_per_second = TTS_RATE / TTS_HOP
    masks_pauses = True
    vocabulary: Vocabulary
    mel: Callable[[Tensor], Tensor] = staticmethod(vocos_mel)

    def features(self, recording: Recording) -> Tensor:
        loudness = float(torch.from_numpy(recording.samples).square().mean().sqrt())
        raised = recording.samples * max(QUIET / max(loudness, 1e-9), 1)
        features = self.mel(torch.from_numpy(resample(raised, recording.rate, TTS_RATE)))
        check_text(recording, self.vocabulary, len(features))
        return features


def tokenize(text: str, vocabulary: Vocabulary) -> Tensor:
    """Unknown characters become spaces, as in F5-TTS."""
    plain = " ".join(re.sub(TAG, " ", text, flags=re.I | re.X).lower().split())
    return torch.tensor([vocabulary.get(token, 0) for token in _split(plain)], dtype=torch.long)


def check_text(recording: Recording, vocabulary: Vocabulary, frames: int) -> None:
    tokens = tokenize(recording.text, vocabulary)
    if not tokens.any():
        raise InputError("the flow needs a text in the letters of its vocabulary")
    if len(tokens) > frames:
        raise InputError(f"the text is too long for {recording.seconds:.2f} s of audio")


def _split(text: str) -> list[str]:
    """As F5-TTS does: a space goes before any longer run that follows punctuation."""
    if re.search("[\u3100-\u9fff]", text):  # Chinese goes in as pinyin
        from f5_tts.model.utils import convert_char_to_pinyin

        return convert_char_to_pinyin([text])[0]

    import rjieba

    spaced = ""
    for run in rjieba.cut(text.translate(PUNCTUATION)):
        apart = spaced and run.isascii() and len(run) > 1 and spaced[-1] not in " :'\""
        spaced += f" {run}" if apart else run
    return list(spaced)
