"""What a phone-conditioned flow reads: log-mel frames, or the layers of a frozen encoder."""

import json
import threading
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.audio import SPEECH_RATE
from datamodules.records import InputError
from lsf.flows.hub import model_folder
from lsf.flows.phone.framing import HOP, FrontEnd, digest_weights, standardised
from lsf.flows.phone.whisper import Whisper
from lsf.flows.spectrogram import log_mel

MEL_BINS = 40
_ENCODING = threading.Lock()  # hooks collect a transformers model's layers in one place


def load_front_end(encoder: str | None, layers: tuple[int, ...]) -> FrontEnd:
    if encoder is None:
        return MelFrontEnd()
    folder = model_folder(encoder)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        depth = config.get("encoder_layers") or config["num_hidden_layers"]
        if not 0 < min(layers) <= max(layers) <= depth:
            raise ValueError(f"it has {depth} layers, and the flow reads {layers}")
        kind = Whisper if config["model_type"] == "whisper" else Wav2Vec2
        return kind(folder, layers).eval().requires_grad_(False)
    except (OSError, ValueError, KeyError, AttributeError, SafetensorError) as error:
        raise InputError(
            f"{encoder}: not a Whisper or wav2vec2-style encoder that fits ({error})"
        ) from error


class MelFrontEnd(FrontEnd):
    """Each log-mel frame beside its neighbours, less the speech's mean, which is the channel."""

    channels = 3 * MEL_BINS
    digest = "log-mel"

    def forward(self, samples: Tensor) -> Tensor:
        fine = log_mel(standardised(samples), SPEECH_RATE, 400, HOP // 2, MEL_BINS, floor=0.03)
        frames = F.avg_pool1d(fine.T, 3, 2).T
        loudness = frames.mean(1)
        frames = frames - frames[loudness >= loudness.median()].mean(0)
        return F.pad(frames.T, (1, 1), "replicate").unfold(1, 3, 1).permute(1, 2, 0).flatten(1)


class Wav2Vec2(FrontEnd):
    """Layers (from 1) of a wav2vec2-style model, side by side. Later layers are not run."""

    def __init__(self, folder: Path, layers: tuple[int, ...]) -> None:
        super().__init__()
        from transformers import AutoModel, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.model = AutoModel.from_pretrained(folder, local_files_only=True).float()
        config = self.model.config
        hop = config.inputs_to_logits_ratio * getattr(config, "squeeze_factor", 1)
        if hop != HOP:
            raise ValueError(f"its frames last {1000 * hop / SPEECH_RATE:g} ms, not 20")
        blocks = self.model.encoder.layers
        del blocks[max(layers) :]
        self.layers = layers
        self.channels = len(layers) * config.hidden_size
        self.digest = digest_weights(blocks.parameters())
        self._hidden: list[Tensor] = []
        self._last = torch.empty(0), torch.empty(0)
        for layer in layers:
            blocks[layer - 1].register_forward_hook(self._keep)

    def _keep(self, _block: nn.Module, _inputs: object, output: Tensor | tuple[Tensor]) -> None:
        self._hidden.append((output[0] if isinstance(output, tuple) else output)[0])

    @torch.no_grad()
    def forward(self, samples: Tensor) -> Tensor:
        with _ENCODING:
            # The flow and a baseline ask in turn.
            if not torch.equal(samples, self._last[0]):
                # A frame spans 400 samples, so 40 on each side centre it on its hop.
                padded = F.pad(standardised(samples), (40, 40))
                self._hidden = []
                self.model.eval()(padded[None].to(self.model.device))
                self._last = samples.clone(), torch.cat(self._hidden, -1)
            return self._last[1]
