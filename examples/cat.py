"""The paper's Figures 2 and 5: the vowel of "cat" said correctly, as in "kit", and replaced by noise.

python examples/cat.py [picture.png]
"""

import sys
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

import lsf
from datamodules.corpora import SAMPLE
from lsf.evaluation.curves import step_times
from lsf.method import Method

TEXT, VOWEL = "The cat sat on the mat.", 3
method = Method(steps=32, probes=2, directions=1)
assessor = lsf.Assessor(method=method)
correct, wrong = (assessor(SAMPLE.with_name(name), TEXT) for name in ("cat.flac", "cat_as_kit.flac"))

vowel, samples = correct.phones[VOWEL], correct.recording.samples.copy()
during = samples[round((vowel.start - 0.04) * 16_000) : round((vowel.end + 0.04) * 16_000)]
during[:] = np.random.default_rng(0).normal(0, 2 * during.std(), len(during))
timed = tuple(correct.raw.segments)
noisy = assessor.grade(replace(correct.recording, samples=samples, segments=timed, own_alignment=True))

cases = {"correct": correct, 'as in "kit"': wrong, "noise": noisy}
for name, assessment in cases.items():
    print(f"{name}: {assessment.phones[VOWEL].phone} scores {assessment.phones[VOWEL].score}")
assert correct.phones[VOWEL].score > max(wrong.phones[VOWEL].score, noisy.phones[VOWEL].score)

figure = Figure((13, 3.1), layout="constrained")
for plot, signal in zip(figure.subplots(1, 5), ("trace", "cosine", "rdd", "alpha", "beta")):
    for name, assessment in cases.items():
        plot.plot(step_times(method.times), assessment.raw.signals[signal][VOWEL], label=name)
    plot.set(title=signal, xlabel="flow time")
figure.legend(*plot.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
figure.savefig(sys.argv[1] if sys.argv[1:] else "cat.png", dpi=90)
