"""What the pages share: their templates, sound, spectrograms and trajectories."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import msgspec
import numpy as np
import soundfile
from jinja2 import Environment, PackageLoader
from PIL import Image

from datamodules.audio import SPEECH_RATE

SHOWN_DB = 65
PICTURE_HOP = 80


@dataclass(frozen=True)
class Picture:
    """The spectrogram of a stretch of a recording."""

    start: float
    end: float
    image: str


@cache
def _templates() -> Environment:
    loader = PackageLoader("lsf.report", "web")
    return Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def render(template: str, data: object = None, **content: object) -> str:
    """`data` is for the page's script."""
    return _templates().get_template(template).render(data=msgspec.to_builtins(data), **content)


def signals_of(signals: Mapping[str, np.ndarray], segment: int) -> dict[str, list[float]]:
    return {name: [float(f"{v:.4g}") for v in values[segment]] for name, values in signals.items()}


def data_uri(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def sound_of(samples: np.ndarray) -> str:
    """16 kHz samples as FLAC in base 64, which browsers decode with no delay at its start."""
    file = io.BytesIO()
    soundfile.write(file, samples / np.abs(samples).max(initial=1.0), SPEECH_RATE, format="FLAC")
    return base64.b64encode(file.getvalue()).decode()


def picture_of(samples: np.ndarray, start: float, end: float) -> Picture:
    """From the 16 kHz samples of the whole recording."""
    shown = samples[round(start * SPEECH_RATE) : round(end * SPEECH_RATE)]
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(shown, 128), 256)[::PICTURE_HOP]
    level = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(256))).T + 1e-6)
    lightness = ((level.max() - level[::-1]) / SHOWN_DB).clip(0, 1)
    file = io.BytesIO()
    Image.fromarray((255 * lightness).astype(np.uint8)).save(file, "jpeg")
    return Picture(start, end, data_uri(file.getvalue(), "image/jpeg"))
