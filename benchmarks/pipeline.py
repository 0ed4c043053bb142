"""Everything around the flow: start-up, each stage of a run, and ten times the usual size.

python benchmarks/pipeline.py SPEECHOCEAN762 [start] [stages] [rows] [scale] [f5]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import soundfile

from datamodules import audio
from datamodules.corpora import read_corpus
from datamodules.preparation import prepare
from datamodules.pronunciation.lexicon import Lexicon
from lsf.core.method import Method
from lsf.evaluation.accuracy import evaluate
from lsf.evaluation.bootstrap import Bootstrap
from lsf.flows.loading import load_flow
from lsf.runs.folder import RunFolder
from lsf.runs.prediction import to_prediction
from lsf.scoring.scorer import Scorer

LSF = [sys.executable, "-m", "lsf"]
# From a small process of its own, because a child's peak memory starts at its parent's.
WATCH = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(f"{time.perf_counter() - start:.2f} s, {peak / 1e6:.2f} GB")"""
PLAN = """import sys, pathlib, datamodules.module
data = datamodules.module.SpeechDataModule(pathlib.Path(sys.argv[1]))
data.digests, data.predict_dataloader()"""

SHARE = """import sys, time
start, spent = time.perf_counter(), []
import lsf.cli, lsf.scoring.scorer
def whiten(*given, plain=lsf.scoring.scorer.whiten):
    begun, trajectory = time.perf_counter(), plain(*given)
    spent.append(time.perf_counter() - begun)
    return trajectory
lsf.scoring.scorer.whiten = whiten
lsf.cli.main()
whole = time.perf_counter() - start
print(f"{sum(spent):.0f} s of {whole:.0f} s, {sum(spent) / whole:.1%}")"""


def timed(name, work):
    start = time.perf_counter()
    result = work()
    print(f"{name}: {time.perf_counter() - start:.2f} s", flush=True)
    return result


def process(name, *command):
    """Wall time and peak memory of a whole command."""
    print(
        f"{name}:",
        subprocess.check_output([sys.executable, "-S", "-c", WATCH, *command], text=True),
        end="",
        flush=True,
    )


def start(utterances, scratch):
    clip = min(utterances, key=lambda utterance: abs(audio.estimate_seconds(utterance.clip) - 5))
    process("lsf --help", *LSF, "--help")
    for attempt in range(2):
        os.environ["LSF_CACHE"] = str(scratch / str(attempt))
        process("Importing torch alone", sys.executable, "-c", "import torch")
        process("lsf score on 5 s", *LSF, "score", clip.clip.path, clip.text)


def stages(utterances, scratch):
    chosen = utterances[::42]
    recordings = timed("Decoding", lambda: [prepare(u, Lexicon(), "follow") for u in chosen])
    print(f"({sum(recording.seconds for recording in recordings):.0f} s of audio)")
    for name in ("Forced alignment on one core", "The same, cached"):
        timed(name, lambda: [prepare(utterance, Lexicon()) for utterance in chosen])
    for name in ("whisper", "mel"):
        flow = load_flow(name)
        flow.freeze()
        score = partial(Scorer(flow, Method()), recordings)
        score()
        timed(f"{name}: the encoder and the listener", partial(list, flow.encode(recordings)))
        scores = timed(f"{name}: all of the work", score)
    timed("Writing", lambda: RunFolder(scratch).batches.save(to_prediction(recordings, scores, [])))


def rows(utterances, scratch):
    random, size = np.random.default_rng(0), 1_000_000
    labels, phones, speakers = (
        random.random(size) < 0.04,
        random.integers(39, size=size),
        random.integers(125, size=size),
    )
    scores = random.normal(size=size) - labels
    recordings = np.arange(size) // 25
    described = {"utterance": recordings, "phone": phones, "label": labels.astype(int)}
    timed("Accuracy of a million rows", lambda: evaluate(pa.table(described | {"x": scores})))
    timed("Its bootstrap", lambda: Bootstrap(labels, phones, speakers, recordings).figures(scores))
    process("lsf predict on the sample", *LSF, "predict", "--out", scratch / "run")
    for name in ("scores", "signals", "utterances"):
        table = RunFolder(scratch / "run").table(name)
        copies = (
            table.set_column(0, "utterance", pa.array([f"{i}{u}" for u in table[0].to_pylist()]))
            for i in range(600)
        )
        pa.parquet.write_table(pa.concat_tables(copies), scratch / "run" / f"{name}.parquet")
    process(
        f"lsf report on {len(RunFolder(scratch / 'run').table()):,} segments",
        *LSF,
        "report",
        scratch / "run",
    )


def scale(utterances, scratch):
    for count in (5_000, 50_000):
        lines = (
            f"{i},{(u := utterances[i % len(utterances)]).clip.path},{u.text}\n"
            for i in range(count)
        )
        (scratch / "list.csv").write_text("id,audio,text\n" + "".join(lines))
        process(
            f"Listing, hashing and planning {count:,} utterances",
            sys.executable,
            "-c",
            PLAN,
            scratch / "list.csv",
        )
    for minutes in (1, 10):
        total = np.cumsum([audio.estimate_seconds(utterance.clip) for utterance in utterances])
        chosen, folder = utterances[: total.searchsorted(60 * minutes)], scratch / f"{minutes}min"
        folder.mkdir()
        soundfile.write(
            folder / "a.flac", np.concatenate([audio.load(u.clip)[0] for u in chosen]), 16_000
        )
        (folder / "a.txt").write_text("\n".join(utterance.text for utterance in chosen))
        process(
            f"lsf predict on a {minutes}-minute recording",
            *LSF,
            "predict",
            "--config=configs/folder.yaml",
            "--data.root",
            folder,
            "--out",
            folder / "run",
        )


def f5(utterances, scratch):
    """Whitening's share of a whole `fast` run at Base size, with alignments cached."""
    from f5_tts.model import DiT
    from safetensors.torch import save_file

    weights = DiT(
        dim=1024, depth=22, heads=16, ff_mult=2, text_dim=512, conv_layers=4, text_num_embeds=2545
    ).state_dict()
    weights = {
        f"ema_model.transformer.{key}": w if w.any() else w.normal_(std=0.03)
        for key, w in weights.items()
    }
    save_file(weights, checkpoint := scratch / "F5TTS_v1_Base.safetensors")
    del weights
    for utterance in utterances[::42]:
        prepare(utterance, Lexicon())
    options = [
        "--config",
        "configs/speechocean762.yaml",
        "--config",
        "configs/fast.yaml",
        "--data.root",
        sys.argv[1],
    ]
    options += [
        "--data.every",
        "42",
        "--model.flow",
        "f5",
        "--model.checkpoint",
        checkpoint,
        "--out",
        scratch / "run",
    ]
    printed = subprocess.check_output([sys.executable, "-c", SHARE, "predict", *options], text=True)
    print(f"Whitening, in a run on {len(utterances[::42])} utterances:", printed.splitlines()[-1])


if __name__ == "__main__":
    listed = read_corpus("speechocean762", Path(sys.argv[1]), "test")
    for part in (start, stages, rows, scale, f5):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with tempfile.TemporaryDirectory() as temporary:
                os.environ["LSF_CACHE"] = temporary
                part(listed, Path(temporary))
