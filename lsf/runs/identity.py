"""All that decides a run's rows. Devices, batch sizes and paths do not."""

import hashlib
import json
from dataclasses import asdict, dataclass, field

import torch

from datamodules.module import SpeechDataModule
from datamodules.plugins import fingerprint
from lsf.runs.detector import Detector

# A setting that `identity.json` does not list has this value.
UNLISTED: dict[str, object] = {
    "model.widen": False,
    "model.metrics": [],
    "model.keep_paths": False,
    "pauses masked": False,
    "data.aligner": "forced",
    "data.accent": "us",
}


@dataclass(frozen=True)
class Identity:
    """The content of `identity.json`. An empty one matches any run."""

    settings: dict[str, object] = field(default_factory=dict)
    utterances: dict[str, str] = field(default_factory=dict)  # a digest for each id

    def differences(self, asked: "Identity") -> list[str]:
        if not self.settings:
            return []
        return self._changed_settings(asked) + self._changed_data(asked)

    def _changed_settings(self, asked: "Identity") -> list[str]:
        old = UNLISTED | self.settings
        new = UNLISTED | asked.settings
        changed = [name for name in old | new if old.get(name) != new.get(name)]
        return [f"{name} was {old.get(name)}, now {new.get(name)}" for name in changed]

    def _changed_data(self, asked: "Identity") -> list[str]:
        old = self.utterances
        new = asked.utterances
        changes = {
            "added": [name for name in new if name not in old],
            "removed": [name for name in old if name not in new],
            "changed in audio, text or labels": [n for n in old if new.get(n, old[n]) != old[n]],
        }
        return [
            f"data: {len(names)} utterances {how}, such as {names[0]!r}"
            for how, names in changes.items()
            if names
        ]


def identify(model: Detector, data: SpeechDataModule, device: torch.device) -> Identity:
    model.plan(data)
    settings = {f"model.{name}": value for name, value in asdict(model.method).items()}
    settings |= {
        "model.flow (weights)": model.flow.identity,
        "model.precision": model.flow.choose_precision(model.arithmetic, device),
        "model.baselines": model.baselines.identity if model.baselines else False,
        "model.metrics": [fingerprint(metric) for metric in model.metrics],
        "model.keep_paths": model.keep_paths,
        "pauses masked": model.flow.masks_pauses and model.method.context == "shared",
        "data.level": data.level,
        "data.aligner": data.chosen_aligner,
        "data.accent": data.lexicon.accent,
        "data.lexicon": hashlib.sha256(repr(data.lexicon.own).encode()).hexdigest()[:16],
    }
    listed = {name: value for name, value in settings.items() if UNLISTED.get(name) != value}
    as_stored = json.loads(json.dumps(listed))
    return Identity(as_stored, data.digests)
