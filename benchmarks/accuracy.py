"""What the fast settings cost in accuracy, on the `mel` flow.

python benchmarks/accuracy.py SPEECHOCEAN762 [protocol] [arithmetic] [probes] [--split test] [--steps 4 8]
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.stats import spearmanr

from datamodules.module import SpeechDataModule
from datamodules.records import Recording
from lsf.evaluation.bootstrap import Bootstrap
from lsf.flows.loading import load_flow
from lsf.method import Method
from lsf.rows import Row
from lsf.scorer import Scorer, Scores

PAPER = Method(steps=32, context="per_segment", probes=0)


def alone(method, picks):
    """The metrics of just these segments, each masked on its own, with the text and without."""
    scorer, found = Scorer(load_flow("mel"), method), []
    for given in (True, False):
        rows = [
            Row(s.features, scorer.flow.text(s, given), s.spans[i : i + 1], torch.tensor([n]))
            for n, (s, i) in enumerate(picks)
        ]
        found.append({name: values.numpy() for name, values in scorer.packer.gather(rows, scorer.measure).items()})
    return found


def protocol(samples, options):
    """Every mispronounced segment, and as many correct ones of the same phone."""
    pools, chance = {}, random.Random(0)
    for sample in samples:
        for segment in sample.recording.segments:
            pools.setdefault(segment.phone, ([], []))[segment.label].append((sample, segment.index))
    picks = [
        p
        for right, wrong in pools.values()
        if wrong
        for p in wrong + chance.sample(right, min(max(len(wrong), 15), len(right)))
    ]
    segments = [sample.recording.segments[i] for sample, i in picks]
    columns = [s.label for s in segments], [s.phone for s in segments], [s.recording.speaker for s, _ in picks]
    bootstrap, (given, null) = Bootstrap(*map(np.array, columns)), alone(PAPER, picks)
    paper = {name: bootstrap.aurocs(given[name] - null[name])["macro"] for name in ("cos", "disp")}
    print(
        f"{len(picks)} segments. The paper's protocol:", {f"{k}_rel": round(float(v[0]), 3) for k, v in paper.items()}
    )
    recordings = list({sample.recording.id: sample.recording for sample, _ in picks}.values())
    for steps in options.steps:
        scores = dict(zip((r.id for r in recordings), Scorer(load_flow("mel"), Method(steps, probes=0))(recordings)))
        for name, theirs in paper.items():
            ours = bootstrap.aurocs(np.array([scores[s.recording.id].metrics[f"{name}_rel"][i] for s, i in picks]))[
                "macro"
            ]
            interval = np.round(bootstrap.interval(ours - theirs), 3)
            print(
                f"shared, {steps} steps, {name}_rel: {ours[0]:.3f}, change {ours[0] - theirs[0]:+.3f} {interval}",
                flush=True,
            )


def arithmetic(samples, options):
    found = {}
    for precision in ("fp32", "bf16", "fp16", "int8"):
        flow = load_flow("mel")
        flow.dit.freeze(precision)
        found[precision] = Scores.join(
            Scorer(flow, Method())([s.recording for s in samples[:: len(samples) // 24]])
        ).metrics
        rho = {name: spearmanr(values, found["fp32"][name]).statistic for name, values in found[precision].items()}
        worst = min(rho, key=rho.get)
        print(
            f"{precision}: lowest Spearman {rho[worst]:.4f} ({worst}) on {len(found['fp32'][worst])} segments",
            flush=True,
        )


def probes(samples, options):
    """The probe error of `ll`, from the difference between two seeds."""
    picks = [
        (sample, 3)
        for sample in sorted(samples, key=lambda sample: len(sample.features))[:30]
        if sample.spans[3:].numel()
    ]
    for method in (replace(PAPER, probes=10, noise="gaussian"), replace(PAPER, probes=1), replace(PAPER, probes=4)):
        (a, a_null), (b, b_null) = (alone(replace(method, seed=seed), picks) for seed in (0, 1))
        change = a["ll"] - b["ll"]
        errors = (np.sqrt(np.mean(d**2) / 2) for d in (change, change - a_null["ll"] + b_null["ll"]))
        print(
            "{} {}, {} segments: error of ll {:.3f}, of ll_rel {:.3f}".format(
                method.probes, method.noise, len(picks), *errors
            ),
            flush=True,
        )


def main():
    checks = {check.__name__: check for check in (protocol, arithmetic, probes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--split", default="test")
    parser.add_argument("--speakers", default="all")
    parser.add_argument("--steps", type=int, nargs="+", default=[Method.steps])
    options = parser.parse_args()
    data, flow = (
        SpeechDataModule(options.corpus, "speechocean762", options.split, speakers=options.speakers),
        load_flow("mel"),
    )
    samples = [flow.sample(r) for r in data.stream(data.utterances) if isinstance(r, Recording)]
    for name in options.checks:
        checks[name](samples, options)


if __name__ == "__main__":
    main()
