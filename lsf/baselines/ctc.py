"""Phone CTC models. Each maps a recording to (frames, 39 phones + blank) log probabilities."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from datamodules.ipa import from_ipa
from datamodules.phones import PHONES, as_arpabet, bare
from datamodules.records import InputError, Recording
from lsf.flows.hub import fetch, model_folder
from lsf.flows.phone.framing import FrontEnd, standardised, waveform
from lsf.flows.phone.front_ends import load_front_end
from lsf.flows.phone.storage import KNOWN_DIGESTS

HEAD_WEIGHTS = Path(__file__).with_name("ctc_head.safetensors")
HEAD_ENCODER = "facebook/wav2vec2-base-960h"
HEAD_LAYERS = (6, 10)
HEAD_DIGEST = KNOWN_DIGESTS[HEAD_ENCODER, max(HEAD_LAYERS)]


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


class BundledCTC(nn.Module):
    def __init__(self, flow: nn.Module | None, encoder: str | None) -> None:
        super().__init__()
        own = [m for m in flow.modules() if isinstance(m, FrontEnd)] if flow else []
        fitting = [m for m in own if (m.digest, m.layers) == (HEAD_DIGEST, HEAD_LAYERS)]
        if not fitting:
            is_the_flows = any(front_end.layers for front_end in own)
            name = encoder if encoder and not is_the_flows else HEAD_ENCODER
            fitting = [load_front_end(name, HEAD_LAYERS)]
            if fitting[0].digest != HEAD_DIGEST:
                raise InputError(f"the baselines need {HEAD_ENCODER}, and {name} is another model")
        self.encoder = fitting[0]
        self.head = Head(self.encoder.channels)
        self.head.load_state_dict(load_file(HEAD_WEIGHTS))

    def forward(self, recording: Recording) -> Tensor:
        return self.head(self.encoder(waveform(recording)))


class HubCTC(nn.Module):
    """A transformers CTC model with ARPAbet or IPA tokens. All other tokens count as blank.

    A token such as eSpeak's ɔːɹ stands for several phones, so each frame becomes as many steps as
    the longest token needs. A shorter token holds its last phone over the remaining steps.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        from transformers import AutoModelForCTC

        try:
            listed = Path(name, "vocab.json") if Path(name).is_dir() else fetch(name, "vocab.json")
            vocabulary = json.loads(listed.read_bytes())
            self.model = AutoModelForCTC.from_pretrained(model_folder(name), local_files_only=True)
            self.model.float()
        except (OSError, ValueError) as error:
            raise InputError(f"{name}: not a CTC model with a vocab.json ({error})") from error
        is_arpabet = "AH" in map(bare, vocabulary)
        spelt = {i: _phones_of(token, is_arpabet) for token, i in vocabulary.items()}
        steps = max(1, *map(len, spelt.values()))
        merge = torch.zeros(self.model.config.vocab_size, steps, len(PHONES) + 1)
        for i, phones in spelt.items():
            for step in range(steps if phones and i < len(merge) else 0):
                merge[i, step, PHONES.index(phones[min(step, len(phones) - 1)])] = 1
        merge[..., -1] = 1 - merge.sum(-1)
        if missing := [phone for phone, count in zip(PHONES, merge.sum((0, 1))) if not count]:
            raise InputError(f"{name}: not a phone model; its vocabulary lacks {' '.join(missing)}")
        self.merge = nn.Buffer(merge.double())

    def forward(self, recording: Recording) -> Tensor:
        samples = standardised(waveform(recording))
        logits = self.model(samples[None].to(self.merge.device)).logits[0]
        merged = torch.einsum("fv,vsp->fsp", logits.double().softmax(-1), self.merge)
        return merged.flatten(0, 1).log()


def _phones_of(token: str, is_arpabet: bool) -> tuple[str, ...]:
    if not is_arpabet:
        return from_ipa(token) or ()
    return (phone,) if (phone := as_arpabet(token)) else ()
