"""Audio as mono samples, from a file, its bytes or an array."""

import io
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soxr
from numpy.typing import ArrayLike

from datamodules.decoding import LONGEST_AUDIO, check_length, declared_seconds, decode
from datamodules.files import is_file
from datamodules.records import Clip, InputError

Audio = str | os.PathLike[str] | bytes | BinaryIO | ArrayLike | tuple[ArrayLike, int]
SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".flac", ".ogg", ".oga", ".ogv", ".opus", ".spx"),
    *(".mp3", ".mp2", ".mpga", ".sph", ".nist", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf"),
    *(".m4a", ".m4b", ".m4v", ".mp4", ".mov", ".aac", ".3gp", ".3gpp", ".3g2", ".amr", ".ac3"),
    *(".webm", ".weba", ".mka", ".mkv", ".wma", ".wmv", ".asf", ".avi", ".wv"),
}
SPEECH_RATE = 16_000  # samples a second, for the aligner and the phone-conditioned flows
RATES = range(4000, 768_001)
MOST_CHANNELS = 64
SILENT = 1e-4  # peak amplitude


def load(clip: Clip) -> tuple[np.ndarray, int]:
    """Mono float32 samples and their rate."""
    try:
        with _opened(clip.path) as file:
            channels, rate = decode(file, clip)
    except OSError as error:
        raise InputError(f"the audio cannot be read: {error.strerror}") from error
    return _mono(channels, rate, clip.channel), rate


def load_any(audio: Any, rate: int | None = None) -> tuple[np.ndarray, int]:
    """The same for any kind of `Audio`."""
    if isinstance(audio, tuple) and len(audio) == 2 and rate is None:
        first, second = audio  # soundfile gives (samples, rate), and scipy (rate, samples)
        audio, rate = (second, first) if np.ndim(first) == 0 else (first, second)
    if isinstance(audio, str | os.PathLike):
        return load(Clip(Path(audio)))
    content = audio.read() if hasattr(audio, "read") else audio
    if isinstance(content, bytes | bytearray | memoryview):
        channels, rate = decode(io.BytesIO(content), Clip(Path()))
    elif isinstance(content, str):
        raise InputError("open the audio file in binary mode")
    elif rate is None:
        raise InputError("an array of samples needs its rate")
    else:
        channels = _from_array(content)
    return _mono(channels, int(rate), None), int(rate)


def resample(samples: np.ndarray, rate: int, target: int) -> np.ndarray:
    return samples if rate == target else soxr.resample(samples, rate, target)


def estimate_seconds(clip: Clip) -> float:
    """The length that the file declares, without decoding it; 0 if it cannot be opened."""
    if clip.end is not None:
        return min(max(0, clip.end - clip.start), LONGEST_AUDIO)
    try:
        with _opened(clip.path) as file:
            return min(max(0, declared_seconds(file) - clip.start), LONGEST_AUDIO)
    except (InputError, OSError):
        return 0


def _opened(path: Path) -> BinaryIO:
    if not is_file(path):
        raise InputError("no such audio file")
    return path.open("rb")


def _from_array(values: ArrayLike) -> np.ndarray:
    """(frames, channels), whichever way round they come. Integers are scaled as PCM."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or not array.size:
        raise InputError("the samples must be numbers, in one or two dimensions")
    if array.ndim == 2 and min(array.shape) > MOST_CHANNELS:
        raise InputError(f"an array of shape {array.shape} is not audio")
    if array.dtype.kind != "f":
        bits = 8 if array.dtype.itemsize == 1 else 16 if np.abs(array).max() <= 2**15 else 32
        array = array / 2 ** (bits - 1) - (array.dtype.kind == "u")
    columns = array.reshape(len(array), -1).astype(np.float32)
    return columns.T if columns.shape[1] > len(columns) else columns


def _mono(channels: np.ndarray, rate: int, channel: int | None) -> np.ndarray:
    if rate not in RATES:
        raise InputError(f"a rate of {rate} samples a second cannot hold speech")
    check_length(len(channels) / rate)
    if channel is not None:
        if not 0 <= channel < channels.shape[1]:
            raise InputError(f"the audio has no channel {channel}")
        channels = channels[:, channel : channel + 1]
    if not len(channels):
        raise InputError("the audio is empty")
    if not np.isfinite(channels).all():
        raise InputError("the audio is damaged: some samples are not numbers")
    # A channel that is wired in opposite phase would cancel the others.
    loudest = channels[:, np.einsum("fc,fc->c", channels, channels).argmax()]
    signs = np.where(np.einsum("f,fc->c", loudest, channels) < 0, -1, 1).astype(np.float32)
    samples = (channels * signs).mean(1)
    if np.ptp(samples) < 2 * SILENT:
        raise InputError("the audio is silent")
    return samples
