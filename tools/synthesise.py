"""Synthetic speech from piper's public-domain voices.

python tools/synthesise.py sample datamodules/sample      # the bundled sample corpus
python tools/synthesise.py native PROMPTS OUT ljspeech    # a folder corpus, from Kaldi's `text`
"""

import argparse
import os
import random
import re
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download

from datamodules.audio import resample
from datamodules.files import read_lines
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.tables import write_table

RATE = 16_000
# {expected>spoken}: the voice says another word, which differs in some phones.
SAMPLE = {
    "cat": "The cat sat on the mat.",
    "cat_as_kit": "The {cat>kit} sat on the mat.",
    "think": "I {think>sink} the rabbit likes three carrots.",
    "ring": "She found a {ring>wing} under the red leaves.",
    "ship": "A big {ship>sheep} sailed past the thin bridge.",
    "vest": "My {vest>best} is very {thick>sick} and warm.",
    "light": "Turn the {light>night} off when you leave.",
    "shell": "We keep a {shell>sell} in the little {cap>tap}.",
    "rock": "Throw the {rock>lock} into the cold lake.",
    "fan": "The {fan>pan} fell off the black shelf.",
    "bag": "Put five fish in the {bag>bug}.",
    "van": "Seven children {ride>wide} in the {van>ban}.",
}


class Voice:
    def __init__(self, name: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from piper import PiperVoice

        stem = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        self.voice = PiperVoice.load(
            *(hf_hub_download("rhasspy/piper-voices", stem + s) for s in ("", ".json"))
        )

    def say(self, text: str, speed: float = 1.0) -> np.ndarray:
        """`speed` raises pitch and formants too, towards a smaller speaker."""
        samples = np.concatenate([chunk.audio_float_array for chunk in self.voice.synthesize(text)])
        return 0.7 * np.pad(
            resample(samples, round(self.voice.config.sample_rate * speed), RATE), RATE // 4
        )


def sample(out: Path) -> None:
    voice, lexicon, rows = Voice("john"), Lexicon(), []
    for name, line in SAMPLE.items():
        text, spoken = (re.sub(r"\{(\w+)>(\w+)\}", side, line) for side in (r"\1", r"\2"))
        soundfile.write(out / f"{name}.flac", voice.say(spoken), RATE)
        expected, said = (
            [word.pronunciations[0] for word in lexicon.words(t)] for t in (text, spoken)
        )
        labels = (
            " ".join(str(int(a != b)) for a, b in zip(*pair, strict=True))
            for pair in zip(expected, said)
        )
        rows.append(
            (
                name,
                f"{name}.flac",
                text,
                "john",
                " | ".join(map(" ".join, expected)),
                " | ".join(labels),
            )
        )
    write_table(out / "manifest.csv", ("id", "audio", "text", "speaker", "phones", "labels"), rows)


def native(prompts: Path, out: Path, name: str, count: int, augment: bool) -> None:
    voice, chance, noise = Voice(name), random.Random(name), np.random.default_rng(0)
    (out / name).mkdir(parents=True, exist_ok=True)
    for i, line in enumerate(chance.sample(read_lines(prompts), count)):
        text = line.split(None, 1)[1].capitalize() + "."
        samples = voice.say(text, chance.uniform(0.8, 1.2) if augment else 1)
        if augment:
            samples += noise.normal(0, 10 ** chance.uniform(-4, -2.2), len(samples))
        soundfile.write(out / name / f"{i:04}.flac", samples, RATE)
        (out / name / f"{i:04}.txt").write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("sample")
    command.add_argument("out", type=Path)
    command.set_defaults(run=sample)
    command = commands.add_parser("native")
    command.add_argument("prompts", type=Path)
    command.add_argument("out", type=Path)
    command.add_argument("name", choices=["ljspeech", "john"])
    command.add_argument("--count", type=int, default=300)
    command.add_argument("--augment", action="store_true", help="vary the speed and add noise")
    command.set_defaults(run=native)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
