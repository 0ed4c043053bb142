"""Phone CTC models for GOP-CTC-SF. Each maps a recording to (frames, 39 phones + blank) log probabilities."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from datamodules.g2p import FROM_IPA
from datamodules.phones import ALLOPHONES, PHONES, bare
from datamodules.records import InputError, Recording
from lsf.flows.frontends import EncoderFrontEnd, download, waveform
from lsf.flows.hub import fetch

HEAD = Path(__file__).with_name("ctc_head.safetensors")
ENCODER, LAYERS = "facebook/wav2vec2-base-960h", (6, 10)


class Head(nn.Module):
    def __init__(self, channels: int, width: int = 256) -> None:
        super().__init__()
        self.mean, self.scale = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.ones(channels))
        self.inner, self.out = nn.Linear(channels, width), nn.Linear(width, len(PHONES) + 1)
        self.context = nn.Conv1d(width, width, 5, padding=2, groups=4)

    def forward(self, features: Tensor) -> Tensor:
        hidden = nn.functional.gelu(self.inner((features - self.mean) / self.scale))
        return self.out(hidden + nn.functional.gelu(self.context(hidden.mT).mT)).log_softmax(-1)


def bundled_ctc(encoder: nn.Module | None) -> nn.Module:
    """The bundled head, on the flow's own encoder when that is the one it was trained on."""
    if not (isinstance(encoder, EncoderFrontEnd) and (encoder.name, encoder.layers) == (ENCODER, LAYERS)):
        encoder = EncoderFrontEnd(ENCODER, LAYERS)
    head = Head(encoder.channels)
    head.load_state_dict(load_file(HEAD))
    return nn.Sequential(encoder, head)


class HubCTC(nn.Module):
    """A transformers CTC model whose tokens are ARPAbet or IPA. Tokens that are no phone count as blank."""

    def __init__(self, name: str) -> None:
        super().__init__()
        from transformers import AutoModelForCTC

        local = Path(name).is_dir()
        try:
            vocabulary = json.loads((Path(name, "vocab.json") if local else fetch(name, "vocab.json")).read_bytes())
            self.model = AutoModelForCTC.from_pretrained(name if local else download(name), local_files_only=True)
        except (OSError, ValueError) as error:
            raise InputError(f"{name}: not a CTC model with a vocab.json ({error})") from error
        merge = torch.zeros(self.model.config.vocab_size, len(PHONES) + 1)
        arpabet = "AH" in map(bare, vocabulary)
        for token, i in vocabulary.items():
            phone = ALLOPHONES.get(bare(token), bare(token)) if arpabet else FROM_IPA.get(token.replace("ː", ""))
            if phone in PHONES:
                merge[i, PHONES.index(phone)] = 1
        merge[:, -1] = 1 - merge.sum(1)
        if missing := [phone for phone, count in zip(PHONES, merge.sum(0)) if not count]:
            raise InputError(f"{name}: not a phone model; its vocabulary lacks {' '.join(missing)}")
        self.merge = nn.Buffer(merge.double())

    def forward(self, recording: Recording) -> Tensor:
        logits = self.model(waveform(recording)[None].to(self.merge.device)).logits[0]
        return (logits.double().softmax(-1) @ self.merge).log()
