"""The tuned DiT alone at Base size, on the CPU or a GPU. Needs only torch and numpy.

PYTHONPATH=. python benchmarks/kernel.py [--device cuda] [--precision fp16] [--compile] [--rows 64] [--profile]
"""

import argparse
import time

import torch

from lsf.flows.dit import DiT, Velocity
from lsf.flows.layout import Shape
from lsf.flows.products import freeze

BASE = Shape(features=100, text_width=512, width=1024, depth=22, heads=16)
CMU_KIDS_FRAMES, CMU_KIDS_PHONES_EACH = 9.1 * 3600 * 93.75, 145_000 / 5180


def random_dit():
    torch.manual_seed(0)
    return DiT(BASE).requires_grad_(False)


def flops(frames):
    """Of one forward pass over one row: projections, attention and the position convolutions."""
    width = BASE.width
    return frames * (BASE.depth * (16 * width**2 + 4 * frames * width) + 4 * BASE.kernel * width**2 // BASE.groups)


def best_time(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def matmul_peak(precision, device="cpu"):
    """Operations a second in one large product."""
    size = 2048 if device == "cpu" else 8192
    layer, x = freeze(torch.nn.Linear(size, size, device=device), precision), torch.randn(size, size, device=device)
    return 2 * size**3 / best_time(lambda: layer(x), 8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--compile", action="store_true", default=None)
    parser.add_argument("--profile", action="store_true")
    parser.add_argument("--rows", type=int, default=2)
    parser.add_argument("--frames", type=int, default=590, help="CMU Kids' mean by default")
    options = parser.parse_args()
    dit, total = random_dit().to(options.device), options.rows * options.frames
    dit.freeze(options.precision, options.compile)
    x, context, text = (torch.randn(total, size, device=options.device) for size in (100, 100, 512))
    field = Velocity(dit, context, text, [options.frames] * options.rows)
    forward = best_time(lambda: field(x, 0.5), 3)
    y = x.clone().requires_grad_()
    probed = best_time(lambda: torch.autograd.grad(field(y, 0.5), y, x), 3)
    rate, peak = options.rows * flops(options.frames) / forward, matmul_peak(dit.precision, options.device)
    print(f"{dit.precision}: forward {forward:.3g} s, with one probe {probed:.3g} s")
    print(f"{rate / 1e9:.0f} G operations a second, {rate / peak:.0%} of the matrix-product peak")
    for name, rows, steps in (("the paper's scores", 2 * CMU_KIDS_PHONES_EACH, 32), ("fast", 2, 4)):
        hours = CMU_KIDS_FRAMES / total * rows * (forward + steps * probed) / 3600
        print(f"Scaled to CMU Kids, {name}: {hours:.3g} hours")
    if options.profile:
        with torch.profiler.profile() as profile:
            field(x, 0.5)
        print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=8))


if __name__ == "__main__":
    main()
