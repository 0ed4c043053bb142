"""What a page needs to draw one utterance."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.image import imsave

from datamodules.audio import resample

RATE, WIDEST = 16_000, 16_000  # browsers refuse much wider images


def data_uri(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def picture(samples: np.ndarray) -> str:
    hop = max(160, len(samples) // WIDEST)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 128), 256)[::hop]
    level = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(256))).T + 1e-6)
    image = io.BytesIO()
    imsave(image, level, level.max() - 65, level.max(), "gray_r", "jpeg", "lower")
    return data_uri(image.getvalue(), "image/jpeg")


def view(
    title: str,
    text: str,
    phones: Sequence[Mapping[str, Any]],
    signals: Mapping[str, np.ndarray],
    span: tuple[float, float],
    sound: tuple[np.ndarray, int] | None,
    playable: bool,
) -> dict[str, Any]:
    """Each phone has `phone`, `word`, `start`, `end`, a `note`, and a `goodness` from 0 to 1 for its colour."""
    shown: dict[str, Any] = {"title": title, "text": text, "start": span[0], "end": span[1]}
    shown["phones"] = [
        {**phone, "signals": {name: [float(f"{v:.5g}") for v in values[i]] for name, values in signals.items()}}
        for i, phone in enumerate(phones)
    ]
    if sound:
        samples, rate = sound
        samples = resample(samples[round(span[0] * rate) : round(span[1] * rate)], rate, RATE)
        shown["picture"] = picture(samples)
        if playable:
            shown["pcm"] = base64.b64encode((samples.clip(-1, 1) * 32767).astype("<i2").tobytes()).decode()
    return shown
