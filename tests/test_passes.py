"""What speed on a GPU rests on, checked without one."""

import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace

import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import lsf
from lsf.nn import blocks
from lsf.nn.attention import Attention
from lsf.nn.dit import DiT
from lsf.nn.field import PackedField
from lsf.nn.focus import Focus
from lsf.nn.layout import Shape
from lsf.nn.ragged import Ragged
from lsf.scoring.packing import Pass

SHAPE = Shape(features=4, text_width=3, width=16, depth=3, heads=2, kernel=5, groups=2)
LENGTHS = st.lists(st.integers(1, 40), min_size=1, max_size=5)


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.counts[operation.__name__.partition(".")[0]] += 1
        return operation(*arguments, **(options or {}))


def field_on(dit, lengths, device="cpu"):
    x, context, text = (torch.randn(sum(lengths), size, device=device) for size in (4, 4, 3))
    return PackedField(dit, context, text, lengths), x.requires_grad_()


@given(LENGTHS, st.sampled_from([None, 1, 5]))
def test_attention_equals_a_mask_of_rows_and_reach(lengths, reach):
    ragged = Ragged(lengths, torch.device("cpu"))
    q, k, v = torch.randn(3, sum(lengths), 2, 8)
    allowed = ragged.row[:, None] == ragged.row
    allowed &= (ragged.position[:, None] - ragged.position).abs() <= (reach or 99)
    by_head = (part.transpose(0, 1) for part in (q, k, v))
    expected = torch.nn.functional.scaled_dot_product_attention(*by_head, allowed).transpose(0, 1)
    torch.testing.assert_close(Attention(ragged, reach)(q, k, v), expected)


@given(LENGTHS)
def test_no_row_affects_another(lengths):
    dit = DiT(SHAPE).requires_grad_(False)
    packed = [torch.randn(sum(lengths), size) for size in (4, 4, 3)]
    rows = zip(*(values.split(lengths) for values in packed))
    alone = [PackedField(dit, context, text, [len(x)])(x, 0.3) for x, context, text in rows]
    together = PackedField(dit, *packed[1:], lengths)(packed[0], 0.3)
    torch.testing.assert_close(together, torch.cat(alone))


@pytest.mark.parametrize("reach", [None, 3])
def test_operator_calls_do_not_grow_with_the_number_of_lengths(reach):
    dit = DiT(replace(SHAPE, reach=reach)).requires_grad_(False)
    dit.frozen_modulation(0.5)
    counts = []
    for lengths in ([20, 30] * 10, [*range(16, 35), 25]):
        with Calls() as calls:
            field, x = field_on(dit, lengths)
            velocity, repeat = Focus(field, field.layout.ragged.edges[:-1] + 3)(x, 0.5)
            for result in (velocity, repeat(x)):
                torch.autograd.grad(result, x, torch.ones_like(x))
        counts.append(calls.counts)
    assert counts[0] == counts[1]
    assert counts[0]["_scaled_dot_product_flash_attention_for_cpu"] == SHAPE.depth
    assert counts[0]["convolution"] == 4  # two layers, in the full pass and in the local one


def test_the_cuda_branch_makes_one_flash_call_for_each_block(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    if not torch.backends.cuda.is_flash_attention_available():
        pytest.skip("needs a build of torch with CUDA")
    monkeypatch.setattr("lsf.nn.dit.WIDE", 1)
    with FakeTensorMode(), torch.no_grad():
        with torch.device("cuda"):
            dit = DiT(SHAPE)
        dit.freeze("fp16", compiled=False)
        field, x = field_on(dit, [7, 12, 9], "cuda")
        with Calls() as calls:
            velocity = field(x.detach(), 0.5)
    assert (velocity.shape, velocity.dtype, velocity.device.type) == (x.shape, x.dtype, "cuda")
    assert (calls.counts["_flash_attention_forward"], calls.counts["convolution"]) == (3, 2)


def test_the_flash_call_has_a_backward_pass(monkeypatch):
    monkeypatch.setattr("lsf.nn.attention.has_flash", lambda _: True)
    q = torch.empty(28, 2, 8, dtype=torch.half, device="meta", requires_grad=True)
    with Calls() as calls:
        attended = Attention(Ragged([7, 12, 9], q.device))(q, q, q)
        (gradient,) = torch.autograd.grad(attended, q, torch.ones_like(q))
    assert gradient.shape == q.shape and calls.counts["_flash_attention_backward"] == 1


def test_each_region_is_traced_whole_and_once_for_all_blocks_and_lengths(monkeypatch):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    regions = (
        torch.compile(r, backend=backend, dynamic=True, fullgraph=True) for r in blocks.Regions()
    )
    monkeypatch.setattr("lsf.nn.dit.compiled_regions", lambda own=tuple(regions): own)
    torch.compiler.reset()
    dit = DiT(replace(SHAPE, depth=5))
    dit.freeze("fp32", compiled=True)
    with torch.no_grad():
        for lengths in ([7, 12, 9], [31, 40], [5]):
            field, x = field_on(dit, lengths)
            field(x.detach(), 0.5)
    assert len(graphs) == 3 and not any("complex" in graph.code for graph in graphs)


def test_compiling_is_no_default_without_a_compiler(monkeypatch):
    monkeypatch.setattr("torch.utils._triton.has_triton", lambda: True)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    assert not blocks.can_compile(torch.device("cuda"))


def test_the_full_checks_go_in_blocks_and_change_nothing(checkpoint, recordings, monkeypatch):
    flow = lsf.load_flow("f5", checkpoint)
    method = lsf.Method(steps=6, context="per_segment", probes=2, noise="local")
    short = [replace(r, samples=r.samples[:9000], segments=r.segments[:3]) for r in recordings[:2]]
    expected = lsf.Scorer(flow, method)(short)
    monkeypatch.setattr(flow, "frames_per_pass", lambda gradients: 120 if gradients else 1000)
    sizes = {True: set(), False: set()}
    forward = DiT.forward

    def noting(self, x, *rest):
        sizes[torch.is_grad_enabled()].add(len(x))
        return forward(self, x, *rest)

    monkeypatch.setattr(DiT, "forward", noting)
    for ours, theirs in zip(lsf.Scorer(flow, method)(short), expected):
        assert ours.signals["trace"] == pytest.approx(theirs.signals["trace"], abs=1e-3)
    assert max(sizes[True]) <= 120 and sizes[False] == {2 * 6 * 53}


def test_host_work_runs_beside_the_passes_and_changes_nothing(mel_flow, recordings, monkeypatch):
    scorer = lsf.Scorer(mel_flow, lsf.Method(), frames=300)
    expected = scorer(recordings[:4])
    threads = set()

    def noting(real):
        return lambda *arguments: threads.add(threading.current_thread()) or real(*arguments)

    for owner, name in ((type(mel_flow), "read"), (Pass, "seeds_and_sizes")):
        monkeypatch.setattr(owner, name, noting(getattr(owner, name)))
    scorer.packer.overlaps = True
    for ours, theirs in zip(scorer(recordings[:4]), expected):
        assert (ours.metrics["ll"] == theirs.metrics["ll"]).all()
    assert threads and threading.main_thread() not in threads


def test_distant_segments_share_a_turn_without_changing_their_responses(
    mel_flow, recordings, monkeypatch
):
    scorer = lsf.Scorer(mel_flow, lsf.Method(steps=1, probes=0, directions=1))
    (shared,) = scorer(recordings[2:3])
    monkeypatch.setattr(mel_flow, "reach", None)
    (in_turn,) = scorer(recordings[2:3])
    assert shared.metrics["alpha"] == pytest.approx(in_turn.metrics["alpha"], abs=1e-6)


@pytest.mark.slow
def test_the_gpu_benchmark_runs_at_a_toy_size():
    missing = ["numba", "misaki", "gruut", "wandb", "av"]  # which a GPU machine need not have
    code = f"import runpy, sys; sys.modules.update(dict.fromkeys({missing}));"
    code += "runpy.run_path('gpu.py', run_name='__main__')"
    command = [sys.executable, "-c", code, "--toy"]
    printed = subprocess.check_output(command, cwd=ROOT / "benchmarks", text=True)
    assert printed.count("largest error") == 2 and "| The paper's scores |" in printed
