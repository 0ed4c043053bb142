"""What a run's speed rests on, checked by counting and not by timing."""

import importlib.util
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest
import torch
import yaml
from conftest import ROOT
from torch.utils._python_dispatch import TorchDispatchMode

from lsf.core.method import Method
from lsf.nn.dit import DiT
from lsf.scoring.scorer import Scorer


def preset(name):
    settings = yaml.safe_load((ROOT / "configs" / f"{name}.yaml").read_text())["model"]
    return Method(
        **{key: value for key, value in settings.items() if key not in ("flow", "baselines")}
    )


@pytest.fixture
def one_phone(recordings):
    whole = recordings[0]
    return replace(whole, samples=whole.samples[: whole.rate // 2], segments=whole.segments[:1])


@pytest.mark.parametrize(
    "method",
    [
        preset("cmu_kids"),
        preset("fast"),
        Method(),
        Method(probes=0),
        Method(solver="rk4", probes=2),
        Method(1, noise="exact"),
    ],
)
def test_the_reported_passes_are_those_that_are_made(mel_flow, one_phone, monkeypatch, method):
    made, transform, grad = [], DiT.transform, torch.autograd.grad
    monkeypatch.setattr(
        DiT, "transform", lambda *given: made.append("forward") or transform(*given)
    )
    monkeypatch.setattr(
        torch.autograd, "grad", lambda *given, **named: made.append("back") or grad(*given, **named)
    )
    monkeypatch.setattr(
        "lsf.scoring.packing.denoising_error", lambda _, x, parts, *rest: x.new_zeros(len(parts))
    )
    (scores,) = Scorer(mel_flow, method)([one_phone])
    assert 2 * len(made) == method.passes([1], scores.coordinates)  # the conditions share a pass


class HostReads(TorchDispatchMode):
    """Counts what would wait for a GPU: reading its values, or sending it Python's."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        masked = operation.__name__.startswith("index") and "torch.bool" in str(
            [
                getattr(index, "dtype", None)
                for given in arguments
                if isinstance(given, list)
                for index in given
            ]
        )
        dynamic = (
            torch.Tag.dynamic_output_shape in operation.tags
            and not operation.__name__.startswith("index")
        )
        if (
            masked
            or dynamic
            or torch.Tag.data_dependent_output in operation.tags
            or "lift_fresh" in operation.__name__
        ):
            self.counts[operation.__name__] += 1
        return operation(*arguments, **(options or {}))


@pytest.mark.parametrize("name", ["cmu_kids", "fast"])
def test_more_steps_wait_for_the_device_no_more_often(mel_flow, one_phone, name):
    counts = []
    for steps in (4, 4, 9):  # the first run fills caches
        with HostReads() as reads:
            Scorer(mel_flow, replace(preset(name), steps=steps))([one_phone])
        counts.append(reads.counts)
    assert counts[1] and counts[1] == counts[2]


def test_the_kernel_benchmark_needs_only_torch_and_numpy_and_follows_the_presets():
    code = "import torch, numpy, sys; known = set(sys.modules); import kernel;"
    code += "print(*set(sys.modules) - known)"
    modules = subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT / "benchmarks", text=True
    ).split()
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {
        "kernel",
        "lsf",
    }
    spec = importlib.util.spec_from_file_location("kernel", ROOT / "benchmarks/kernel.py")
    spec.loader.exec_module(kernel := importlib.util.module_from_spec(spec))
    assert {name: preset(name) for name in ("cmu_kids", "fast")} == kernel.PRESETS
