"""Frame features for the phone-conditioned flows: 50 frames a second, frame i centred on (i + 1/2) / 50 s."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.audio import resample
from datamodules.files import atomically, cache_folder, file_hash
from datamodules.records import InputError, Recording
from lsf.flows.hub import fetch
from lsf.flows.mel import log_mel

RATE, HOP, BINS = 16_000, 320, 40


def waveform(recording: Recording) -> Tensor:
    """16 kHz, with zero mean and unit variance."""
    samples = torch.from_numpy(resample(recording.samples, recording.rate, RATE))
    return F.layer_norm(samples, samples.shape, eps=1e-7)


class MelFrontEnd(nn.Module):
    """Each log-mel frame beside its two neighbours, less the mean over the speech, which removes the channel."""

    channels, identity = 3 * BINS, "log-mel"

    def forward(self, recording: Recording) -> Tensor:
        frames = F.avg_pool1d(log_mel(waveform(recording), RATE, 400, HOP // 2, BINS, floor=0.03).T, 3, 2).T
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
        folder = Path(name) if Path(name).is_dir() else download(name)
        try:
            self.model = AutoModel.from_pretrained(folder, local_files_only=True).requires_grad_(False)
            blocks, hop = self.model.encoder.layers, self.model.config.inputs_to_logits_ratio
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"{name}: not a wav2vec2-style encoder ({error})") from error
        if hop != HOP or not 0 < min(layers) <= max(layers) <= len(blocks):
            raise InputError(f"{name}: needs 20 ms frames and layers {layers}; it has {len(blocks)} layers")
        del blocks[max(layers) :]
        self.layers, self.channels = layers, len(layers) * self.model.config.hidden_size
        own = [p for p in sorted(folder.iterdir()) if p.suffix in (".safetensors", ".bin") and Path(name).is_dir()]
        self.name, self.identity = name, " ".join([name, *map(file_hash, own)])
        self._hidden: list[Tensor] = []
        self._last: tuple[np.ndarray, Tensor] | None = None
        self.keep_on_disk = False  # training reads each recording's features from the cache, in half precision
        for layer in layers:
            blocks[layer - 1].register_forward_hook(self._keep)

    def _keep(self, _block: nn.Module, _inputs: object, output: Tensor | tuple[Tensor, ...]) -> None:
        self._hidden.append((output[0] if isinstance(output, tuple) else output)[0])

    def forward(self, recording: Recording) -> Tensor:
        if self._last is None or recording.samples is not self._last[0]:  # the flow and a baseline ask in turn
            self._last = recording.samples, self._stored(recording) if self.keep_on_disk else self._encode(recording)
        return self._last[1]

    @torch.no_grad()
    def _encode(self, recording: Recording) -> Tensor:
        samples, self._hidden = waveform(recording), []
        # A frame spans 400 samples, so 40 on each side centre it on its hop.
        self.model.eval()(F.pad(samples, (40, max(40, 360 - len(samples))))[None].to(self.model.device))
        return torch.cat(self._hidden, -1)

    def _stored(self, recording: Recording) -> Tensor:
        key = hashlib.sha256(repr((self.identity, self.layers, recording.rate)).encode() + recording.samples.tobytes())
        path = cache_folder() / "features" / f"{key.hexdigest()}.npy"
        if not path.exists():
            with atomically(path) as scratch:
                np.save(scratch, self._encode(recording).half().cpu().numpy())
        return torch.from_numpy(np.load(path))


def download(name: str) -> Path:
    folder = fetch(name, "config.json").parent
    if not (folder / "pytorch_model.bin").exists():
        with suppress(InputError):
            return fetch(name, "model.safetensors").parent
    return fetch(name, "pytorch_model.bin").parent
