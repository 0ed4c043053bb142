import av
import numpy as np
import pytest
import soundfile

from datamodules import audio, decoding
from datamodules.records import Clip, InputError


def tone(rate, seconds=1):
    return (0.3 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate)).astype(np.float32)


def assert_is_the_tone(path):
    samples, rate = audio.load(Clip(path))
    assert len(samples) / rate == pytest.approx(1, abs=0.08)
    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        ("a.WAV", 8000, {}),
        ("a.flac", 44_100, {"subtype": "PCM_24"}),
        ("a.ogg", 22_050, {}),
        ("a.mp3", 48_000, {}),
        ("a.sph", 16_000, {"format": "NIST", "endian": "BIG"}),
        ("a.sph", 16_000, {"format": "NIST", "endian": "LITTLE"}),
    ],
)
def test_formats_rates_and_channels(tmp_path, name, rate, options):
    soundfile.write(tmp_path / name, np.stack([tone(rate)] * 2, 1), rate, **options)
    assert_is_the_tone(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "kind", "codec"), [("a.m4a", "ipod", "aac"), ("misnamed.wav", "webm", "libopus")]
)
def test_phone_and_browser_recordings(tmp_path, name, kind, codec):
    with av.open(str(tmp_path / name), "w", kind) as container:
        stream = container.add_stream(codec, 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(48_000)[None], "fltp", "mono")
        frame.sample_rate = 48_000
        container.mux([*stream.encode(frame), *stream.encode()])
    assert_is_the_tone(tmp_path / name)


@pytest.mark.parametrize("kind", ["WAV", "NIST", "FLAC", "AIFF", "AU", "W64"])
def test_a_truncated_file_is_damaged(tmp_path, kind):
    path = tmp_path / "a"
    soundfile.write(path, tone(16_000), 16_000, format=kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="damaged"):
        audio.load(Clip(path))


def test_a_wav_from_a_pipe_is_whole(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, tone(16_000), 16_000)
    path.write_bytes(path.read_bytes()[:40] + b"\xff" * 4 + path.read_bytes()[44:])
    assert_is_the_tone(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"not audio" * 99, "not audio"),
        (b"ffconcat version 1.0\nfile other.wav\n", "not audio"),
        (
            b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n".ljust(
                2000
            ),
            "sph2pipe",
        ),
    ],
)
def test_unreadable_files_give_their_cause(tmp_path, content, cause):
    soundfile.write(tmp_path / "other.wav", tone(8000), 8000)
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        audio.load(Clip(tmp_path / "a.wav"))


def test_clips_and_limits(tmp_path, monkeypatch):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.stack([tone(8000, 2), np.zeros(16_000)], 1), 8000)
    assert len(audio.load(Clip(path, 1.5, 2.3, 0))[0]) == 4000
    monkeypatch.setattr(decoding, "LONGEST_AUDIO", 1)
    for clip, cause in (
        (Clip(path, 1, 3), "not within"),
        (Clip(path, 0, 1, 1), "silent"),
        (Clip(path), "limit"),
    ):
        with pytest.raises(InputError, match=cause):
            audio.load(clip)
