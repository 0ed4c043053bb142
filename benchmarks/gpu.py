"""Check the CUDA path against fp32, and time it at F5-TTS Base size on random weights.

python benchmarks/gpu.py

It needs no network, wandb or corpus. `--toy` tries the script itself, on a CPU in a minute.
"""

import argparse
import copy
import itertools
import logging
import os
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import soundfile
import torch
from kernel import BASE, PRESETS, timed
from lightning import Trainer

import lsf
from datamodules.corpora import SAMPLE
from datamodules.tables import write_table
from lsf.flows.f5.tuned import F5
from lsf.nn.field import PackedField

CMU_KIDS_UTTERANCES = 5180
USUAL_SECONDS = 9.1 * 3600 / CMU_KIDS_UTTERANCES
USUAL_PHONES = 145_000 / CMU_KIDS_UTTERANCES
TOLERANCE = 0.02  # of a signal's largest value
VOCABULARY = {chr(code): code - 32 for code in range(32, 127)}


def write_corpus(folder, count):
    """The bundled sample's longer sentences, slowed by pauses to CMU Kids' lengths."""
    chance = np.random.default_rng(0)
    sentences = [u for u in lsf.SpeechDataModule(SAMPLE).utterances if len(u.labels) > 18]
    rows = []
    for i, utterance in zip(range(count), itertools.cycle(sentences)):
        speech, rate = soundfile.read(utterance.clip.path)
        seconds = max(chance.gamma(8, USUAL_SECONDS / 8), len(speech) / rate)
        samples = chance.normal(0, 1e-3, round(seconds * rate) + 1)
        samples[: len(speech)] += speech
        soundfile.write(folder / f"{i}.wav", samples, rate)
        rows.append((f"{i}.wav", utterance.text, utterance.phones))
    write_table(folder / "manifest.csv", ("audio", "text", "phones"), rows)
    return folder / "manifest.csv"


def check(exact, flow, recordings):
    """The largest error of any signal, for each preset."""
    for name, preset in PRESETS.items():
        method = replace(preset, steps=4)
        expected, found = (lsf.Scorer(one, method)(recordings) for one in (exact, flow))
        error = max(
            abs(ours.signals[signal] - values).max() / max(abs(values).max(), 1)
            for ours, theirs in zip(found, expected)
            for signal, values in theirs.signals.items()
        )
        print(f"{name}: largest error against fp32 {error:.1e}", flush=True)
        yield error < TOLERANCE


def whole_run(flow, preset, manifest, count):
    """Seconds from the first batch's decoding to the last file, and the finished run."""
    folder = lsf.RunFolder(tempfile.mkdtemp(dir=manifest.parent))
    detector = lsf.Detector(flow, **asdict(PRESETS[preset]))
    trainer = Trainer(
        accelerator=flow.device.type,
        devices=1,
        logger=False,
        enable_progress_bar=False,
        callbacks=[lsf.RunWriter(folder.path)],
    )
    device = flow.device
    data = lsf.SpeechDataModule(manifest, limit=count, workers=1)
    _, seconds = timed(lambda: trainer.predict(detector, data, return_predictions=False))
    flow.to(device)  # Lightning ends on the CPU
    return seconds, folder


def fastest(work):
    return min(timed(work)[1] for _ in range(5))


@torch.no_grad()
def against_stock(flow, lengths):
    """How many times as fast a forward pass is. Stock pads its rows to the longest."""
    from f5_tts.model.backbones.dit import DiT

    shape = flow.dit.shape
    sizes = {"dim": shape.width, "depth": shape.depth, "heads": shape.heads, "ff_mult": 2}
    dtype = torch.float16 if flow.device.type == "cuda" else torch.float32
    stock = DiT(**sizes, text_dim=shape.text_width, conv_layers=4).to(flow.device, dtype).eval()
    padded = torch.randn(len(lengths), max(lengths), 100, device=flow.device, dtype=dtype)
    tokens = torch.randint(50, (len(lengths), 40), device=flow.device)
    half_way = padded.new_tensor(0.5)
    # The same frames at the mean length, which is stock's best case.
    even = padded[:, : sum(lengths) // len(lengths)].contiguous()
    theirs = fastest(lambda: stock(x=even, cond=even, text=tokens, time=half_way))
    x, text = (torch.randn(sum(lengths), n, device=flow.device) for n in (100, shape.text_width))
    field = PackedField(flow.dit, x, text, lengths)
    return theirs / fastest(lambda: field(x, 0.5))


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toy", action="store_true")
    toy = parser.parse_args().toy
    if not (toy or torch.cuda.is_available()):
        sys.exit("This needs a CUDA device.")
    device = "cpu" if toy else "cuda"
    shape = replace(BASE, width=64, depth=1, heads=1, text_width=32) if toy else BASE
    counts = {"cmu_kids": 1, "fast": 3} if toy else {"cmu_kids": 30, "fast": 1200}
    started = time.monotonic()

    manifest = write_corpus(folder, counts["fast"])
    data = lsf.SpeechDataModule(manifest)
    recordings = list(data.stream(data.utterances, "forced"))[:3]  # which fills the cache
    torch.manual_seed(0)
    exact = F5(shape, VOCABULARY, len(VOCABULARY) + 1, 4, v1=True).to(device)
    flow = copy.deepcopy(exact)
    torch.backends.cudnn.allow_tf32 = False
    exact.freeze("fp32", compiled=False)
    flow.freeze()
    passed = list(check(exact, flow, [replace(r, segments=r.segments[:3]) for r in recordings]))
    del exact
    if not toy:
        torch.cuda.empty_cache()

    seconds, run = whole_run(flow, "cmu_kids", manifest, counts["cmu_kids"])
    phones = run.table()["utterance"].value_counts().to_pylist()
    cost = sum(run.listing()[own["values"]]["seconds"] * own["counts"] for own in phones)
    hours = seconds / cost * CMU_KIDS_UTTERANCES * USUAL_SECONDS * USUAL_PHONES / 3600
    seconds, run = whole_run(flow, "fast", manifest, counts["fast"])
    minutes = (
        seconds / run.summary().totals.audio_seconds * USUAL_SECONDS * CMU_KIDS_UTTERANCES / 60
    )
    print("| For a corpus of CMU Kids' size | Measured | Target |\n|---|---|---|")
    print(f"| The paper's scores | {hours:.2f} h | 2.5 h |")
    print(f"| `fast`, with alignments cached | {minutes:.2f} min | 2 min |")
    try:
        one, mixed = [590] * 56, [n for n in range(400, 792, 14) for _ in range(2)]
        ratios = [against_stock(flow, own[:: 20 if toy else 1]) for own in (one, mixed)]
        print("| A forward pass against stock fp16: one length; mixed |", end=" ")
        print("{:.2f}x; {:.2f}x | 2.7x; 2.3x |".format(*ratios))
    except (ImportError, ValueError):
        print("The comparison with stock needs the f5-tts package.")
    print(f"This took {time.monotonic() - started:.0f} s.")
    if not all(passed):
        sys.exit("The results are too far from fp32's.")


if __name__ == "__main__":
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LSF_CACHE"] = scratch
        main(Path(scratch))
