"""The paper's Figures 2 and 5: the vowel of "cat" said well, as in "kit", and replaced by noise.

python examples/cat.py [picture.png] [--flow f5] [--checkpoint FILE]
"""

import argparse
from dataclasses import replace

import numpy as np
import torch
from matplotlib.figure import Figure

import lsf
from datamodules.corpora import SAMPLE

VOWEL = 3  # among the phones of "The cat sat on the mat."

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", nargs="?", default="cat.png")
parser.add_argument("--flow", default="whisper")
parser.add_argument("--checkpoint")
parser.add_argument("--steps", type=int, default=32)
options = parser.parse_args()

flow = lsf.load_flow(options.flow, options.checkpoint)
flow.to("cuda" if torch.cuda.is_available() else "cpu").freeze("fp32", compiled=False)
data = lsf.SpeechDataModule(SAMPLE, limit=2)
correct, wrong = data.stream(data.utterances, "forced")

vowel = correct.segments[VOWEL]
samples = correct.samples.copy()
first, last = (round(t * correct.rate) for t in (vowel.start - 0.04, vowel.end + 0.04))
samples[first:last] = np.random.default_rng(0).normal(
    0, 2 * samples[first:last].std(), last - first
)
noisy = replace(correct, samples=samples)

method = lsf.Method(options.steps, context="per_segment", probes=2, directions=1)
cases = {"correct": correct, 'as in "kit"': wrong, "noise": noisy}
figure = Figure((13, 3.1), layout="constrained")
plots = dict(zip(("trace", "cosine", "rdd", "alpha", "beta"), figure.subplots(1, 5)))
for name, recording in cases.items():
    found = lsf.Scorer(flow, method).trajectories([(flow.sample(recording), VOWEL)])
    print(f"{name}: cos_rel {found.metrics['cos_rel'][0]:.4f}")
    for signal, plot in plots.items():
        plot.plot(method.signal_times(signal), found.signals[signal][0], label=name)
        plot.set(title=signal, xlabel="flow time")
figure.legend(*plot.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
figure.savefig(options.picture, dpi=90)
