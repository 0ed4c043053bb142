"""Peak memory at Base size on 30 s utterances with probes, in GB. Linux only.

python benchmarks/memory.py PHONES PROBES UTTERANCES CONTEXT NOISE
"""

import re
import sys
from pathlib import Path

import torch
from kernel import BASE

import lsf.commands.predict  # noqa: F401  # all that a run holds in memory
from datamodules.records import Recording, Segment
from lsf.core.method import Method
from lsf.flows.f5.inputs import read_vocabulary
from lsf.flows.f5.tuned import F5
from lsf.scoring.scorer import Scorer

phones, probes, utterances = map(int, sys.argv[1:4])
flow = F5(BASE, read_vocabulary(), 2546, 4, True)
flow.freeze()
segments = tuple(Segment("AA", i * 29 / phones, i * 29 / phones + 0.09) for i in range(phones))
recordings = [
    Recording("", "", "a " * phones, torch.randn(720_000).numpy(), 24_000, segments)
    for _ in range(utterances)
]
Scorer(
    flow, Method(2, solver="euler_ideal", probes=probes, context=sys.argv[4], noise=sys.argv[5])
)(recordings)
# Not getrusage, whose peak a child inherits from its parent.
print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9)
