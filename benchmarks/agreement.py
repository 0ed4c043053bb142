"""How a finished `wav2vec2` run with baselines agrees with the experts, and how it differs from the baselines.

python benchmarks/agreement.py RUN
"""

import json
import sys
from pathlib import Path

import numpy as np

from lsf.calibration import FALSE_ALARMS, Calibration
from lsf.evaluation.bootstrap import Bootstrap
from lsf.evaluation.rows import codes, numbers
from lsf.evaluation.run_folder import RunFolder
from lsf.flows.frames import CLEAN
from lsf.flows.loading import BUNDLED

table = RunFolder(Path(sys.argv[1])).table()
calibration = Calibration(**json.loads((BUNDLED / "wav2vec2/flow.json").read_text())["calibration"])
scores, ratings, labels = (numbers(table, name) for name in ("score", "rating", "label"))
spoken = numbers(table, "end") > numbers(table, "start")
bootstrap = Bootstrap(labels, codes(table, "phone")[0], codes(table, "speaker")[0])


def show(name, values):
    print(f"{name}: {values[0]:.3f} {np.round(bootstrap.interval(values), 3)}")


grades = calibration.grade(scores) * spoken
covariances = (np.cov(grades, ratings, aweights=weights[bootstrap.cluster]) for weights in bootstrap.weights)
show("Correlation", np.array([c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]) for c in covariances]))
flagged = (scores < calibration.threshold(FALSE_ALARMS)) | ~spoken
print(f"Flagged: {flagged[ratings >= CLEAN].mean():.1%} of clean phones, {flagged[labels == 1].mean():.1%} of errors")
for kind, ours in bootstrap.aurocs(scores).items():
    show(f"{kind} AUROC", ours)
    for other in ("gop_gmm", "gop_ctc_sf", "gop_ctc_sf_pooled", "posterior_pooled"):
        show(f"  minus {other}", ours - bootstrap.aurocs(numbers(table, other))[kind])
