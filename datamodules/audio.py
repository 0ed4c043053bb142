"""Decoding: libsndfile for the formats that it knows, FFmpeg for phone and browser recordings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile
import soxr

from datamodules.records import Clip, InputError

if TYPE_CHECKING:
    from av.container import InputContainer

SUFFIXES = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".aif", ".aiff"}
SUFFIXES |= {".m4a", ".mp4", ".aac", ".webm", ".mka", ".3gp", ".amr", ".wma", ".caf"}
SPEECH_RATE = 16_000  # samples a second, for the aligner and the phone-conditioned flows
LONGEST_AUDIO = 2 * 3600  # seconds
OVERHANG = 0.5  # an end time this far past the audio is clipped, as in Kaldi
SILENT = 1e-4  # peak amplitude
# No playlists, which could name other files or hosts.
CONTAINERS = "mov,matroska,aac,amr,asf,caf,ogg,mp3"


def load(clip: Clip) -> tuple[np.ndarray, int]:
    """Mono float32 samples and their rate."""
    if not clip.path.is_file():
        raise InputError("no such audio file")
    if not clip.path.stat().st_size:
        raise InputError("the audio file is empty")
    try:
        file = soundfile.SoundFile(clip.path)
    except soundfile.LibsndfileError:
        channels, rate = _decode_container(clip.path)
        channels = channels[_span(clip, len(channels), rate)]
    else:
        with file:
            channels = _read(file, clip)
            rate = file.samplerate
    if clip.channel is not None and not 0 <= clip.channel < channels.shape[1]:
        raise InputError(f"the audio has no channel {clip.channel}")
    samples = channels.mean(1) if clip.channel is None else channels[:, clip.channel].copy()
    if not len(samples):
        raise InputError("the audio is empty")
    if not np.isfinite(samples).all():
        raise InputError("the audio is damaged: some samples are not numbers")
    if np.ptp(samples) < 2 * SILENT:
        raise InputError("the audio is silent")
    return samples, rate


def resample(samples: np.ndarray, rate: int, target: int) -> np.ndarray:
    return samples if rate == target else soxr.resample(samples, rate, target)


def estimate_seconds(clip: Clip) -> float:
    """The length that the file declares, without decoding it; 0 if it cannot be opened."""
    if clip.end is not None:
        return max(clip.end - clip.start, 0)
    try:
        seconds = soundfile.info(clip.path).duration
    except soundfile.LibsndfileError:
        seconds = _container_seconds(clip.path)
    return min(max(seconds - clip.start, 0), LONGEST_AUDIO)


def _span(clip: Clip, frames: int, rate: int) -> slice:
    seconds = frames / rate
    end = seconds if clip.end is None else clip.end
    if end > seconds + OVERHANG or not 0 <= clip.start <= min(end, seconds):
        raise InputError(
            f"the segment from {clip.start:g} to {end:g} s is not within {seconds:.2f} s of audio"
        )
    _check_length(end - clip.start)
    return slice(round(clip.start * rate), min(round(end * rate), frames))


def _check_length(seconds: float) -> None:
    if seconds > LONGEST_AUDIO:
        hours = LONGEST_AUDIO // 3600
        raise InputError(f"the audio is longer than the limit of {hours} hours; split it")


def _read(file: soundfile.SoundFile, clip: Clip) -> np.ndarray:
    if _is_truncated(file, clip.path):
        raise InputError("the audio is damaged: the file is shorter than its header says")
    span = _span(clip, file.frames, file.samplerate)
    try:
        if span.start:
            file.seek(span.start)
        return file.read(span.stop - span.start, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"the audio is damaged: {error.error_string}") from error


def _is_truncated(file: soundfile.SoundFile, path: Path) -> bool:
    if file.format == "NIST":
        count = re.search(rb"sample_count -i (\d+)", _header(path))
        return count is not None and int(count[1]) > file.frames
    sizes = re.search(r"data : (\d+) \(should be (\d+)\)", file.extra_info)
    # A WAV written to a pipe declares about 2 or 4 GB, and some writers count their header.
    return sizes is not None and int(sizes[2]) + 1024 < int(sizes[1]) < 0x7FFF0000


def _header(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except OSError as error:
        raise InputError(f"the audio cannot be read: {error.strerror}") from error


@contextmanager
def _open_container(path: Path) -> Iterator["InputContainer"]:
    import av

    options = {"format_whitelist": CONTAINERS}
    try:
        with path.open("rb") as file, av.open(file, "r", options=options) as container:
            yield container
    except InputError:
        raise
    except (av.FFmpegError, IndexError, ValueError, OSError) as error:
        raise InputError("the audio is damaged, or the file is not audio") from error


def _container_seconds(path: Path) -> float:
    """Browsers declare no duration, so the packets are counted."""
    try:
        with _open_container(path) as container:
            packets = (packet for packet in container.demux(audio=0) if packet.duration)
            return float(sum((packet.duration or 0) * packet.time_base for packet in packets))
    except InputError:
        return 0


def _decode_container(path: Path) -> tuple[np.ndarray, int]:
    import av

    if b"shorten" in _header(path):
        raise InputError("the audio is shorten-compressed SPHERE; convert it with sph2pipe")
    blocks = []
    seconds = 0.0
    with _open_container(path) as container:
        _check_length((container.duration or 0) / av.time_base)
        to_float = av.AudioResampler(format="fltp")
        for frame in container.decode(audio=0):
            blocks += [block.to_ndarray() for block in to_float.resample(frame)]
            seconds += frame.samples / frame.sample_rate
            _check_length(seconds)
        return np.concatenate(blocks, 1).T, frame.sample_rate
