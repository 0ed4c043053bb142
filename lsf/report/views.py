"""What a page needs to draw one utterance."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.image import imsave

from datamodules.audio import SPEECH_RATE, resample

WIDEST_PICTURE = 16_000  # browsers refuse much wider images


@dataclass(frozen=True)
class PhoneView:
    phone: str
    word: str
    start: float
    end: float
    goodness: float  # from 0 to 1, for its colour
    flagged: bool
    note: str
    signals: dict[str, list[float]]


@dataclass
class UtteranceView:
    title: str
    text: str
    start: float
    end: float
    phones: list[PhoneView]
    picture: str | None = None
    pcm: str | None = None

    def add_sound(self, samples: np.ndarray, rate: int, playable: bool) -> None:
        """From the samples of the whole utterance."""
        shown = resample(
            samples[round(self.start * rate) : round(self.end * rate)], rate, SPEECH_RATE
        )
        self.picture = _spectrogram(shown)
        if playable:
            pcm = (shown.clip(-1, 1) * 32767).astype("<i2")
            self.pcm = base64.b64encode(pcm.tobytes()).decode()


def signals_of(signals: Mapping[str, np.ndarray], segment: int) -> dict[str, list[float]]:
    return {name: [float(f"{v:.5g}") for v in values[segment]] for name, values in signals.items()}


def data_uri(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _spectrogram(samples: np.ndarray) -> str:
    hop = max(160, len(samples) // WIDEST_PICTURE)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 128), 256)[::hop]
    level = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(256))).T + 1e-6)
    image = io.BytesIO()
    imsave(image, level, level.max() - 65, level.max(), "gray_r", "jpeg", "lower")
    return data_uri(image.getvalue(), "image/jpeg")
