"""How a finished `wav2vec2` run with baselines agrees with the experts, and with the baselines.

python benchmarks/agreement.py RUN
"""

import json
import sys
from pathlib import Path

import numpy as np

from lsf.evaluation.bootstrap import Bootstrap
from lsf.evaluation.columns import codes, numbers
from lsf.flows.calibration import FALSE_ALARMS, Calibration
from lsf.flows.loading import BUNDLED
from lsf.runs.folder import RunFolder
from lsf.training.frames import CLEAN

table = RunFolder(Path(sys.argv[1])).table()
calibration = Calibration(**json.loads((BUNDLED / "wav2vec2/flow.json").read_text())["calibration"])
scores, ratings, labels = (numbers(table, name) for name in ("score", "rating", "label"))
spoken = numbers(table, "end") > numbers(table, "start")
bootstrap = Bootstrap(
    labels, *(codes(table, name)[0] for name in ("phone", "speaker", "utterance"))
)


def show(name, values):
    print(f"{name}: {values[0]:.3f} {np.round(bootstrap.interval(values), 3)}")


grades = calibration.grade(scores) * spoken
covariances = (
    np.cov(grades, ratings, aweights=weights[bootstrap.cluster]) for weights in bootstrap.weights
)
show("Correlation", np.array([c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]) for c in covariances]))
flagged = (scores < calibration.threshold(FALSE_ALARMS)) | ~spoken
print(
    f"Flagged: {flagged[ratings >= CLEAN].mean():.1%} of clean phones,",
    f"{flagged[labels == 1].mean():.1%} of errors",
)
for kind, ours in bootstrap.figures(scores).items():
    show(kind, ours)
    for other in ("gop_gmm", "gop_ctc_sf", "gop_ctc_sf_pooled", "posterior_pooled"):
        show(f"  minus {other}", ours - bootstrap.figures(numbers(table, other))[kind])
