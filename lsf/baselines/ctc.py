"""Phone CTC models. Each maps a recording to (frames, 39 phones + blank) log probabilities."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from datamodules.phones import PHONES, as_arpabet, bare
from datamodules.pronunciation.g2p import FROM_IPA
from datamodules.records import InputError, Recording
from lsf.flows.hub import fetch, model_folder
from lsf.flows.phone.front_ends import EncoderFrontEnd, encoders, waveform

HEAD_WEIGHTS = Path(__file__).with_name("ctc_head.safetensors")
HEAD_ENCODER = "facebook/wav2vec2-base-960h"
HEAD_LAYERS = (6, 10)


class Head(nn.Module):
    def __init__(self, channels: int, width: int = 256) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(channels))
        self.scale = nn.Buffer(torch.ones(channels))
        self.inner = nn.Linear(channels, width)
        self.out = nn.Linear(width, len(PHONES) + 1)
        self.context = nn.Conv1d(width, width, 5, padding=2, groups=4)

    def forward(self, features: Tensor) -> Tensor:
        hidden = nn.functional.gelu(self.inner((features - self.mean) / self.scale))
        return self.out(hidden + nn.functional.gelu(self.context(hidden.mT).mT)).log_softmax(-1)


def bundled_ctc(flow: nn.Module | None) -> nn.Module:
    """The bundled head, on the flow's own encoder when that is the one it was trained on."""
    own = encoders(flow) if flow else []
    fitting = [e for e in own if (e.name, e.layers) == (HEAD_ENCODER, HEAD_LAYERS)]
    encoder = fitting[0] if fitting else EncoderFrontEnd(HEAD_ENCODER, HEAD_LAYERS)
    head = Head(encoder.channels)
    head.load_state_dict(load_file(HEAD_WEIGHTS))
    return nn.Sequential(encoder, head)


class HubCTC(nn.Module):
    """A transformers CTC model with ARPAbet or IPA tokens. All other tokens count as blank."""

    def __init__(self, name: str) -> None:
        super().__init__()
        from transformers import AutoModelForCTC

        try:
            listed = Path(name, "vocab.json") if Path(name).is_dir() else fetch(name, "vocab.json")
            vocabulary = json.loads(listed.read_bytes())
            self.model = AutoModelForCTC.from_pretrained(model_folder(name), local_files_only=True)
        except (OSError, ValueError) as error:
            raise InputError(f"{name}: not a CTC model with a vocab.json ({error})") from error
        merge = torch.zeros(self.model.config.vocab_size, len(PHONES) + 1)
        is_arpabet = "AH" in map(bare, vocabulary)
        for token, i in vocabulary.items():
            phone = as_arpabet(token) if is_arpabet else FROM_IPA.get(token.replace("ː", ""))
            if phone in PHONES:
                merge[i, PHONES.index(phone)] = 1
        merge[:, -1] = 1 - merge.sum(1)
        if missing := [phone for phone, count in zip(PHONES, merge.sum(0)) if not count]:
            raise InputError(f"{name}: not a phone model; its vocabulary lacks {' '.join(missing)}")
        self.merge = nn.Buffer(merge.double())

    def forward(self, recording: Recording) -> Tensor:
        logits = self.model(waveform(recording)[None].to(self.merge.device)).logits[0]
        return (logits.double().softmax(-1) @ self.merge).log()
