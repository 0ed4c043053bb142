"""Decoding: libsndfile for the formats that it knows, FFmpeg for phone and browser recordings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import soundfile

from datamodules.records import Clip, InputError

if TYPE_CHECKING:
    from av.container import InputContainer

LONGEST_AUDIO = 2 * 3600  # seconds
MOST_SAMPLES = LONGEST_AUDIO * 48_000 * 2
OVERHANG = 0.5  # an end time this far past the audio is clipped, as in Kaldi
# No playlists, which could name other files or hosts.
CONTAINERS = "mov,matroska,aac,amr,asf,caf,ogg,mp3,flac,wav,avi,ac3,wv"
UNKNOWN_LENGTH = 2**62  # libsndfile's frame count is above this where a header gives none
PIPED_SIZE = 0x7F000000  # a file that was written to a pipe declares about 2 or 4 GB
SHORTER = "the audio is damaged: the file is shorter than its header says"


def decode(file: BinaryIO, clip: Clip) -> tuple[np.ndarray, int]:
    """(frames, channels) between the clip's times, and their rate."""
    header = file.read(1024)
    if not header:
        raise InputError("the audio file is empty")
    if (sound := _with_known_length(file)) is not None:
        with sound:
            if _is_truncated(sound, header):
                raise InputError(SHORTER)
            return _read(sound, clip), sound.samplerate
    if b"shorten" in header:
        raise InputError("the audio is shorten-compressed SPHERE; convert it with sph2pipe")
    channels, rate = _decode_container(file)
    return channels[_span(clip, len(channels), rate)], rate


def declared_seconds(file: BinaryIO) -> float:
    if (sound := _with_known_length(file)) is not None:
        with sound:
            return sound.frames / sound.samplerate
    with _open_container(file) as container:  # browsers declare no duration, so count packets
        packets = (packet for packet in container.demux(audio=0) if packet.duration)
        return float(sum((packet.duration or 0) * packet.time_base for packet in packets))


def check_length(seconds: float) -> None:
    if seconds > LONGEST_AUDIO:
        hours = LONGEST_AUDIO // 3600
        raise InputError(f"the audio is longer than the limit of {hours} hours; split it")


def _check_size(samples: int) -> None:
    if samples > MOST_SAMPLES:
        raise InputError("the audio has more samples than 2 hours of 48 kHz stereo; split it")


def _with_known_length(file: BinaryIO) -> soundfile.SoundFile | None:
    file.seek(0)
    try:
        sound = soundfile.SoundFile(_Nameless(file))
    except soundfile.LibsndfileError:
        return None
    if 0 < sound.frames < UNKNOWN_LENGTH:
        return sound
    sound.close()
    return None


class _Nameless:
    """soundfile would take a format from a file's name, and cannot encode every name."""

    def __init__(self, file: BinaryIO) -> None:
        self.read = file.read
        self.seek = file.seek
        self.tell = file.tell


def _span(clip: Clip, frames: int, rate: int) -> slice:
    seconds = frames / rate
    end = seconds if clip.end is None else clip.end
    if not (end <= seconds + OVERHANG and 0 <= clip.start <= min(end, seconds)):
        raise InputError(
            f"the segment from {clip.start:g} to {end:g} s is not within {seconds:.2f} s of audio"
        )
    check_length(end - clip.start)
    return slice(round(clip.start * rate), min(round(end * rate), frames))


def _read(sound: soundfile.SoundFile, clip: Clip) -> np.ndarray:
    span = _span(clip, sound.frames, sound.samplerate)
    _check_size((span.stop - span.start) * sound.channels)
    try:
        if span.start:
            sound.seek(span.start)
        return sound.read(span.stop - span.start, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"the audio is damaged: {error.error_string}") from error


def _is_truncated(sound: soundfile.SoundFile, header: bytes) -> bool:
    if sound.format == "NIST":
        count = re.search(rb"sample_count -i (\d+)", header)
        return count is not None and int(count[1]) > sound.frames
    chunks = r"(?i)(?:data|data size|SSND|riff) *: (\d+) \(should be (\d+)\)"
    sizes = [map(int, pair) for pair in re.findall(chunks, sound.extra_info)[-1:]]
    # Some writers count their header.
    return any(found + 1024 < declared < PIPED_SIZE for declared, found in sizes)


@contextmanager
def _open_container(file: BinaryIO) -> Iterator["InputContainer"]:
    import av

    file.seek(0)
    try:
        with av.open(_Nameless(file), "r", options={"format_whitelist": CONTAINERS}) as container:
            if not container.streams.audio:
                raise InputError("the file has no sound track")
            yield container
    except InputError:
        raise
    except (av.FFmpegError, IndexError, ValueError, OSError) as error:
        raise InputError("the audio is damaged, or the file is not audio") from error


def _decode_container(file: BinaryIO) -> tuple[np.ndarray, int]:
    import av

    blocks = []
    seconds = 0.0
    with _open_container(file) as container:
        check_length((container.duration or 0) / av.time_base)
        to_float = av.AudioResampler(format="fltp")
        for frame in container.decode(audio=0):
            blocks += [block.to_ndarray() for block in to_float.resample(frame)]
            seconds += frame.samples / frame.sample_rate
            check_length(seconds)
            _check_size(round(seconds * frame.sample_rate) * len(frame.layout.channels))
        if not blocks:
            raise InputError("the audio is empty")
        return np.concatenate(blocks, 1).T, frame.sample_rate
