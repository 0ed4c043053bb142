"""What the fast settings cost in accuracy, on the `mel` flow.

python benchmarks/accuracy.py SPEECHOCEAN762 [protocol] [arithmetic] [probes] [--split train]
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
from kernel import PRESETS
from scipy.stats import spearmanr

from datamodules.module import SpeechDataModule
from datamodules.records import Recording
from lsf.evaluation.bootstrap import Bootstrap
from lsf.flows.loading import load_flow
from lsf.scoring.scorer import Scorer

PAPER, FAST = PRESETS["cmu_kids"], PRESETS["fast"]


def metrics(method, picks, precision="fp32"):
    """Of just these (sample, segment) pairs, from the trajectories that `method` gives them."""
    flow = load_flow("mel")
    flow.freeze(precision)
    found = Scorer(flow, method).trajectories(picks).metrics
    return {name: values for name, values in found.items() if name != "denoise"}


def short_picks(samples, count):
    """One random segment of each of the shortest utterances."""
    chance, shortest = (
        random.Random(0),
        sorted(samples, key=lambda sample: len(sample.features))[:count],
    )
    return [(sample, chance.randrange(len(sample.spans))) for sample in shortest]


def protocol(samples):
    """Every mispronounced segment, and as many correct ones of the same phone."""
    pools, chance, picks = {}, random.Random(0), []
    for sample in samples:
        for segment in sample.recording.segments:
            pools.setdefault(segment.phone, ([], []))[segment.label].append((sample, segment.index))
    for right, wrong in pools.values():
        picks += wrong and wrong + chance.sample(right, min(max(len(wrong), 15), len(right)))
    segments = [sample.recording.segments[i] for sample, i in picks]
    recordings = [sample.recording for sample, _ in picks]
    columns = [s.label for s in segments], [s.phone for s in segments]
    columns += [r.speaker for r in recordings], [r.id for r in recordings]
    bootstrap = Bootstrap(*map(np.array, columns))
    paper = metrics(replace(PAPER, probes=0), picks)
    print(f"{len(picks)} segments, {sum(columns[0])} mispronounced")
    for label, method in (("fast", FAST), ("interleaved", replace(PAPER, context="interleaved"))):
        found = metrics(replace(method, probes=0), picks)
        for name in ("cos_rel", "disp_rel"):
            ours, theirs = (
                bootstrap.figures(scores[name])["auroc_macro"] for scores in (found, paper)
            )
            change = f"{ours[0] - theirs[0]:+.3f} {np.round(bootstrap.interval(ours - theirs), 3)}"
            rho = spearmanr(found[name], paper[name]).statistic
            print(
                f"{label}, {name}: {ours[0]:.3f} against {theirs[0]:.3f}, {change};",
                f"Spearman {rho:.3f}",
                flush=True,
            )


def arithmetic(samples):
    for label, method, picks in (
        ("fast", FAST, short_picks(samples, 400)),
        ("paper", PAPER, short_picks(samples, 40)),
    ):
        exact = metrics(method, picks)
        for precision in ("fp16", "bf16", "int8"):
            found = metrics(method, picks, precision)
            rho, worst = min(
                (spearmanr(values, exact[name]).statistic, name) for name, values in found.items()
            )
            print(
                f"{label}, {precision}: lowest Spearman {rho:.4f} ({worst})",
                f"on {len(picks)} segments",
                flush=True,
            )


def probes(samples):
    """The standard deviation over seeds. Unlike the paper's, the conditions share their probes."""
    picks = short_picks(samples, 60)
    for method in (
        replace(PAPER, probes=10, noise="gaussian"),
        PAPER,
        replace(PAPER, probes=1, noise="rademacher"),
    ):
        runs = [metrics(replace(method, seed=seed), picks) for seed in range(12)]
        errors = {
            name: np.var([run[name] for run in runs], 0, ddof=1).mean() ** 0.5
            for name in ("ll", "ll_rel")
        }
        print(
            f"{method.probes} {method.noise}:",
            *(f"{name} {error:.3f}" for name, error in errors.items()),
            flush=True,
        )


def main():
    checks = {check.__name__: check for check in (protocol, arithmetic, probes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--split", default="test")
    parser.add_argument("--speakers", default="all")
    options = parser.parse_args()
    data = SpeechDataModule(
        options.corpus, "speechocean762", options.split, speakers=options.speakers
    )
    flow = load_flow("mel")
    samples = [
        flow.sample(r) for r in data.stream(data.utterances, "forced") if isinstance(r, Recording)
    ]
    for name in options.checks:
        checks[name](samples)


if __name__ == "__main__":
    main()
