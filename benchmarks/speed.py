"""The tuned path against the published protocol, at F5-TTS Base size on random weights.

python benchmarks/speed.py REFERENCE.py SPEECHOCEAN762 [--precisions auto int8] [--device cuda]

Single passes are timed on both sides in turn, and scaled by each protocol's pass count. `fast` is
run in full.
"""

import argparse
import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from kernel import PRESETS, best, flops, full_costs, local_costs, matmul_peak, paper_seconds, timed

from datamodules.corpora import read_corpus
from datamodules.preparation import prepare
from datamodules.pronunciation.lexicon import Lexicon
from lsf.core.method import Method
from lsf.flows.base import Row
from lsf.flows.f5.checkpoint import backbone_weights
from lsf.flows.f5.inputs import read_vocabulary, tokenize
from lsf.flows.f5.loading import f5_from_weights
from lsf.scoring.packing import Pass
from lsf.scoring.scorer import Scorer

STEPS, PROBES = 32, 10  # the paper's
WORK = [
    "One forward pass",
    "One forward pass and ten probes",
    "The paper's ten scores",
    "The same, `interleaved` with one Rademacher probe",
    "All ten scores with `fast`",
]
MEMORY = {
    "30 phones, one probe": "30 1 1 shared rademacher",
    "300 phones, three probes, two utterances": "300 3 2 shared rademacher",
    "per segment, local probes": "2 4 1 per_segment local",
}


def spread(utterances, count):
    """One from each of `count` equal bands of phones times length, which is the protocol's cost."""
    recordings = [
        prepare(utterance, Lexicon()) for utterance in utterances[:: len(utterances) // 60]
    ]
    recordings.sort(key=lambda recording: len(recording.segments) * recording.seconds)
    return [recordings[(2 * i + 1) * len(recordings) // (2 * count)] for i in range(count)]


def measure(stock, flows, recording, repeats):
    """Seconds for each of `WORK` on the same rows: the reference's, then each flow's."""
    sample, phones = flows[0].sample(recording), len(recording.segments)
    count = min(max(flows[0].frames_per_pass(True) // len(sample.features), 1), phones)
    spans = [sample.spans[(2 * i + 1) * phones // (2 * count)][None] for i in range(count)]
    x = sample.features.expand(count, -1, -1).to(next(stock.parameters()))
    tokens = tokenize(recording.text, flows[0].vocabulary).expand(count, -1).to(x.device)
    passes = [
        Pass(f, [Row(sample.features, f.condition(sample, True), span, span) for span in spans])
        for f in flows
    ]

    def stock_field(y, t):
        return stock(x=y, cond=x, text=tokens, time=y.new_tensor(t))

    def one_round():
        yield full_costs(stock_field, x)
        for one in passes:
            yield from (full_costs(one.field, one.x), local_costs(one.local_field, one.x))

    def same_passes(costs):
        return [costs.plain / count, (costs.forward + PROBES * costs.backward) / count]

    def trajectories(costs, number, probes):
        return (
            2 * number * (costs.plain + STEPS * (costs.forward + probes * costs.backward)) / count
        )

    theirs, *ours = map(best, zip(*(list(one_round()) for _ in range(repeats))))
    protocol = trajectories(theirs, phones, PROBES)
    found = [[*same_passes(theirs), protocol, protocol, protocol]]
    for flow, full, local in zip(flows, ours[::2], ours[1::2]):
        fast = min(timed(Scorer(flow, PRESETS["fast"]), [recording])[1] for _ in range(repeats))
        paper = 2 * phones * paper_seconds(full, local) / count
        found.append([*same_passes(full), paper, trajectories(full, Method.stride, 1), fast])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--precisions", nargs="+", default=["auto", "int8"])
    parser.add_argument("--device", default="cpu", help="on cuda, the reference runs in fp16")
    parser.add_argument("--utterances", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--memory", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    spec = importlib.util.spec_from_file_location("reference", options.reference)
    spec.loader.exec_module(reference := importlib.util.module_from_spec(spec))
    stock = reference.random_dit()
    flows = [
        f5_from_weights(backbone_weights(stock.state_dict()), read_vocabulary(), v1=True).to(
            options.device
        )
        for _ in options.precisions
    ]
    for flow, precision in zip(flows, options.precisions):
        flow.freeze(precision)
    stock = stock if options.device == "cpu" else stock.to(options.device, torch.float16)
    recordings = spread(read_corpus("speechocean762", options.corpus, "test"), options.utterances)
    print(
        "Utterances:",
        ", ".join(f"{r.seconds:.1f} s with {len(r.segments)} phones" for r in recordings),
        flush=True,
    )

    theirs, *ours = np.mean(
        [measure(stock, flows, recording, options.repeats) for recording in recordings], 0
    )
    print("| Work, for one utterance | Reference |", *(f"{flow.precision} |" for flow in flows))
    for name, slow, *fast in zip(WORK, theirs, *ours):
        print(
            f"| {name} | {slow:.4g} s |",
            *(f"{seconds:.3g} s, {slow / seconds:.2f} times |" for seconds in fast),
        )
    work = np.mean([flops(len(flows[0].sample(recording).features)) for recording in recordings])
    precisions = [
        "fp32" if options.device == "cpu" else "fp16",
        *(flow.precision for flow in flows),
    ]
    peaks = [matmul_peak(precision, options.device) for precision in precisions]
    shares = (
        f"{work / own[0] / peak:.0%} of {peak / 1e9:.0f} G/s |"
        for own, peak in zip([theirs, *ours], peaks)
    )
    print("| Share of the matrix-product peak, forward |", *shares, flush=True)
    del stock, flows
    for name, case in MEMORY.items() if options.memory else ():
        peak = subprocess.check_output(
            [sys.executable, Path(__file__).with_name("memory.py"), *case.split()]
        )
        print(f"| Peak memory at 30 s: {name} | | {float(peak):.1f} GB |", flush=True)


if __name__ == "__main__":
    main()
