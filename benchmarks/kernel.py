"""The tuned DiT alone at Base size, on the CPU or a GPU. Needs only torch and numpy.

PYTHONPATH=. python benchmarks/kernel.py [--device cuda] [--precision fp16] [--rows 64]
"""

import argparse
import time
from typing import NamedTuple

import torch

from lsf.core.method import Method
from lsf.core.traces import CHECKS, local_probes
from lsf.nn.dit import DiT
from lsf.nn.field import PackedField
from lsf.nn.focus import Focus
from lsf.nn.layout import Shape
from lsf.nn.products import DTYPES, fastest_precision, frozen_linear

BASE = Shape(features=100, text_width=512, width=1024, depth=22, heads=16)
PRESETS = {
    "cmu_kids": Method(steps=32, context="per_segment", probes=4, noise="local"),
    "fast": Method(solver="euler_ideal"),
}
CMU_KIDS_FRAMES, CMU_KIDS_PHONES_EACH, PHONE_FRAMES = 9.1 * 3600 * 93.75, 145_000 / 5180, 12


class Costs(NamedTuple):
    """Seconds for each kind of pass."""

    plain: float  # forward, with no graph
    forward: float
    backward: float


def random_dit():
    torch.manual_seed(0)
    return DiT(BASE).requires_grad_(False)


def flops(frames):
    """Of one forward pass over one row: projections, attention and the position convolutions."""
    width = BASE.width
    return frames * (
        BASE.depth * (16 * width**2 + 4 * frames * width)
        + 4 * BASE.kernel * width**2 // BASE.groups
    )


def timed(work, *arguments):
    """The result, and the seconds that it took."""
    start, result = time.perf_counter(), work(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result, time.perf_counter() - start


def full_costs(field, x):
    plain, x = timed(field, x, 0.5)[1], x.clone().requires_grad_()
    velocity, forward = timed(field, x, 0.5)
    return Costs(plain, forward, timed(torch.autograd.grad, velocity, x, x.detach())[1])


def local_costs(focus, x):
    """The full pass that remembers its keys and values, the local pass, and one local probe."""
    ((_, repeat), plain), x = timed(focus, x, 0.5), x.clone().requires_grad_()
    velocity, forward = timed(repeat, x)
    return Costs(plain, forward, timed(torch.autograd.grad, velocity, x, x.detach())[1])


def best(runs):
    return Costs(*map(min, zip(*runs)))


def paper_seconds(full, local):
    """One pass's rows through configs/cmu_kids.yaml."""
    method = PRESETS["cmu_kids"]
    probes = sum(local_probes(method.probes, t) for t in method.times[1:])
    steps = (
        full.plain + (method.steps - CHECKS) * local.plain + CHECKS * (full.forward + full.backward)
    )
    return steps + method.steps * local.forward + probes * local.backward


def matmul_peak(precision, device="cpu"):
    """Operations a second in one large product."""
    size = 2048 if device == "cpu" else 8192
    layer = frozen_linear(
        torch.nn.Linear(size, size, device=device).requires_grad_(False), precision
    )
    x = torch.randn(size, size, device=device, dtype=DTYPES[precision])
    return 2 * size**3 / min(timed(layer, x)[1] for _ in range(16))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision")
    parser.add_argument("--compile", action="store_true", default=None)
    parser.add_argument("--profile", action="store_true")
    parser.add_argument("--rows", type=int, default=3)
    parser.add_argument("--frames", type=int, default=590, help="CMU Kids' mean by default")
    options = parser.parse_args()
    precision = options.precision or fastest_precision(torch.device(options.device), BASE.width)
    dit = random_dit().to(options.device)
    dit.freeze(precision, options.compile)
    total = options.rows * options.frames
    x, context, text = (torch.randn(total, size, device=options.device) for size in (100, 100, 512))
    field = PackedField(dit, context, text, [options.frames] * options.rows)
    phones = torch.arange(total, device=x.device).view(options.rows, -1)[:, options.frames // 2 :][
        :, :PHONE_FRAMES
    ]
    full = best(full_costs(field, x) for _ in range(2))
    local = best(local_costs(Focus(field, phones.flatten()), x) for _ in range(2))
    rate, peak = (
        options.rows * flops(options.frames) / full.plain,
        matmul_peak(precision, options.device),
    )
    print(
        precision,
        f"forward {full.plain:.3g} s, probe {full.backward:.3g} s,",
        f"local probe {local.backward:.3g} s",
    )
    print(f"{rate / 1e9:.0f} G operations a second, {rate / peak:.0%} of the matrix-product peak")
    fast = (PRESETS["fast"].steps - 1) * (full.forward + full.backward)
    for name, seconds in (
        ("the paper's scores", CMU_KIDS_PHONES_EACH * paper_seconds(full, local)),
        ("fast", fast),
    ):
        print(
            f"Scaled to CMU Kids, {name}: {2 * CMU_KIDS_FRAMES / total * seconds / 3600:.3g} hours"
        )
    if options.profile:
        with torch.profiler.profile() as profile:
            field(x, 0.5)
        print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=8))


if __name__ == "__main__":
    main()
