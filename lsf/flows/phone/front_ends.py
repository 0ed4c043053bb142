"""Frame features: 50 a second, with frame i centred on (i + 1/2) / 50 s."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.audio import SPEECH_RATE, resample
from datamodules.files import atomically, cache_folder, file_hash
from datamodules.records import InputError, Recording
from lsf.flows.hub import model_folder
from lsf.flows.spectrogram import log_mel

FRAME_RATE = 50
HOP = SPEECH_RATE // FRAME_RATE
MEL_BINS = 40


def waveform(recording: Recording) -> Tensor:
    """16 kHz, with zero mean and unit variance."""
    samples = torch.from_numpy(resample(recording.samples, recording.rate, SPEECH_RATE))
    return F.layer_norm(samples, samples.shape, eps=1e-7)


class MelFrontEnd(nn.Module):
    """Each log-mel frame beside its neighbours, less the speech's mean, which is the channel."""

    channels = 3 * MEL_BINS
    identity = "log-mel"

    def forward(self, recording: Recording) -> Tensor:
        fine = log_mel(waveform(recording), SPEECH_RATE, 400, HOP // 2, MEL_BINS, floor=0.03)
        frames = F.avg_pool1d(fine.T, 3, 2).T
        loudness = frames.mean(1)
        frames = frames - frames[loudness >= loudness.median()].mean(0)
        return F.pad(frames.T, (1, 1), "replicate").unfold(1, 3, 1).permute(1, 2, 0).flatten(1)


class EncoderFrontEnd(nn.Module):
    """Hidden layers of a frozen wav2vec2-style model, side by side. Later layers are not run."""

    def __init__(self, name: str, layers: tuple[int, ...]) -> None:
        super().__init__()
        from transformers import AutoModel, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        folder = model_folder(name)
        try:
            self.model = AutoModel.from_pretrained(folder, local_files_only=True)
            blocks = self.model.encoder.layers
            hop = self.model.config.inputs_to_logits_ratio
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"{name}: not a wav2vec2-style encoder ({error})") from error
        if hop != HOP or not 0 < min(layers) <= max(layers) <= len(blocks):
            raise InputError(
                f"{name}: needs 20 ms frames and layers {layers}; it has {len(blocks)} layers"
            )
        del blocks[max(layers) :]
        self.requires_grad_(False)
        self.name = name
        self.layers = layers
        self.channels = len(layers) * self.model.config.hidden_size
        weights = [p for p in sorted(folder.iterdir()) if p.suffix in (".safetensors", ".bin")]
        self.identity = " ".join([name, *map(file_hash, weights)]) if Path(name).is_dir() else name
        self.keep_on_disk = False
        self._hidden: list[Tensor] = []
        self._last: tuple[np.ndarray, Tensor] | None = None
        for layer in layers:
            blocks[layer - 1].register_forward_hook(self._keep)

    def _keep(self, _block: nn.Module, _inputs: object, output: Tensor | tuple[Tensor]) -> None:
        self._hidden.append((output[0] if isinstance(output, tuple) else output)[0])

    def forward(self, recording: Recording) -> Tensor:
        # The flow and a baseline ask in turn.
        if self._last is None or recording.samples is not self._last[0]:
            encode = self._stored if self.keep_on_disk else self._encode
            self._last = recording.samples, encode(recording)
        return self._last[1]

    @torch.no_grad()
    def _encode(self, recording: Recording) -> Tensor:
        samples = waveform(recording)
        # A frame spans 400 samples, so 40 on each side centre it on its hop.
        padded = F.pad(samples, (40, max(40, 360 - len(samples))))
        self._hidden = []
        self.model.eval()(padded[None].to(self.model.device))
        return torch.cat(self._hidden, -1)

    def _stored(self, recording: Recording) -> Tensor:
        key = hashlib.sha256(repr((self.identity, self.layers, recording.rate)).encode())
        key.update(recording.samples.tobytes())
        path = cache_folder() / "features" / f"{key.hexdigest()}.npy"
        if not path.exists():
            with atomically(path) as scratch:
                np.save(scratch, self._encode(recording).half().cpu().numpy())
        return torch.from_numpy(np.load(path))


def encoders(module: nn.Module) -> list[EncoderFrontEnd]:
    return [child for child in module.modules() if isinstance(child, EncoderFrontEnd)]


@contextmanager
def caching(module: nn.Module) -> Iterator[None]:
    """Meanwhile, the encoders in `module` keep their output on disk, in half precision."""
    for encoder in encoders(module):
        encoder.keep_on_disk = True
    try:
        yield
    finally:
        for encoder in encoders(module):
            encoder.keep_on_disk = False
