"""The tuned path against the published protocol, at F5-TTS Base size on random weights.

python benchmarks/speed.py REFERENCE.py SPEECHOCEAN762 [--precisions auto int8]

Both sides are timed for a few steps and segments, and scaled by their pass counts. `fast` is run in full.
"""

import argparse
import importlib.util
import random
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from kernel import BASE, best_time, flops, matmul_peak, random_dit

from datamodules.corpora import read_corpus
from datamodules.lexicon import Lexicon
from datamodules.preparation import prepare
from datamodules.records import Recording, Segment
from lsf.flows.f5 import F5, read_vocabulary
from lsf.flows.f5_checkpoint import from_state
from lsf.method import Method
from lsf.rows import Pass, Row
from lsf.scorer import Scorer

STEPS, PAPER_PROBES, ROWS = 32, 10, 2


def pass_costs(field, x, repeats):
    """Seconds for a plain forward pass, a forward pass that keeps its graph, and a backward pass, for one row."""
    with torch.no_grad():
        plain = best_time(partial(field, x), repeats)
    x, kept = x.clone().requires_grad_(), []
    forward = best_time(lambda: kept.clear() or kept.append(field(x)), repeats)
    backward = best_time(lambda: torch.autograd.grad(kept[0], x, x.detach(), retain_graph=True), repeats)
    return np.array([plain, forward, backward]) / ROWS


def protocol_seconds(costs, phones, probes):
    return 2 * phones * (costs @ [1, STEPS, STEPS * probes])


def measure(stock, flows, recording, repeats):
    sample, phones, found = flows[0].sample(recording), len(recording.segments), []
    x, tokens = sample.features.expand(ROWS, -1, -1), flows[0].tokens(recording.text).expand(ROWS, -1)
    theirs = pass_costs(lambda y: stock(x=y, cond=x, text=tokens, time=torch.tensor(0.5)), x, repeats)
    for flow in flows:
        one = Pass(flow, [Row(sample.features, flow.text(sample, True), sample.spans[:1], torch.zeros(1))] * ROWS)
        ours = pass_costs(partial(one.field, t=0.5), one.x, repeats)
        fast = best_time(partial(Scorer(flow, Method()), [recording]), 1)
        paper = protocol_seconds(theirs, phones, PAPER_PROBES)
        found.append(
            [
                (theirs[0], ours[0]),
                (theirs @ [0, 1, PAPER_PROBES], ours @ [0, 1, PAPER_PROBES]),
                (paper, protocol_seconds(ours, phones, 1)),
                (paper, protocol_seconds(ours, phones, 4)),
                (paper, fast),
                (flops(len(sample.features)), ours[0]),
            ]
        )
    return found


def peak_memory(phones):
    """A 30 s utterance with probes, in a process of its own."""
    with torch.device("meta"):
        flow = F5(BASE, read_vocabulary(), 2546, 4, True)
    flow.dit = torch.nn.Identity()
    flow.to_empty(device="cpu").requires_grad_(False)
    for weight in flow.parameters():
        weight.normal_(std=0.02)
    flow.dit = random_dit()
    flow.dit.freeze()
    segments = tuple(Segment("AA", i * 29 / phones, (i + 1) * 29 / phones) for i in range(phones))
    recording = Recording("", "", "a " * phones, torch.randn(24_000 * 30).numpy(), 24_000, segments)
    Scorer(flow, Method(steps=1, probes=1))([recording])
    # Not getrusage, whose peak a child inherits from its parent.
    print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--precisions", nargs="+", default=["auto", "int8"])
    parser.add_argument("--utterances", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    spec = importlib.util.spec_from_file_location("reference", options.reference)
    spec.loader.exec_module(reference := importlib.util.module_from_spec(spec))
    stock = reference.random_dit()
    flows = [from_state(stock.state_dict(), read_vocabulary(), v1=True) for _ in options.precisions]
    for flow, precision in zip(flows, options.precisions):
        flow.dit.freeze(precision)
    drawn = random.Random(0).sample(read_corpus("speechocean762", options.corpus, "train"), options.utterances)
    recordings = [prepare(utterance, Lexicon()) for utterance in drawn]
    print("Utterances:", ", ".join(f"{r.seconds:.1f} s with {len(r.segments)} phones" for r in recordings))

    totals = np.sum([measure(stock, flows, recording, options.repeats) for recording in recordings], 0)
    names = [
        "Same passes, forward only",
        "Same passes, ten probes",
        "The paper's ten scores, one probe",
        "The same, four probes",
        "`fast` against the paper",
    ]
    print("| Work | Reference, s |", *(f"{flow.dit.precision} |" for flow in flows))
    for name, times in zip(names, totals.transpose(1, 0, 2) / len(recordings)):
        print(f"| {name} | {times[0, 0]:.3g} |", *(f"{ours:.3g} s, {theirs / ours:.2f}x |" for theirs, ours in times))
    peaks = [matmul_peak(flow.dit.precision) for flow in flows]
    shares = (f"{work / time / peak:.0%} of {peak / 1e9:.0f} G/s |" for (work, time), peak in zip(totals[:, -1], peaks))
    print("| Share of the matrix-product peak | |", *shares, flush=True)
    del stock, flows
    peak = subprocess.check_output([sys.executable, __file__, "--memory", "300"])
    print(f"| Peak memory, 30 s and 300 phones with probes | | {float(peak):.1f} GB |")


if __name__ == "__main__":
    peak_memory(int(sys.argv[2])) if sys.argv[1:2] == ["--memory"] else main()
