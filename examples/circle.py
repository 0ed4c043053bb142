"""The paper's Figure 1: sealing recovers a 2-D density from inside a coupled 3-D flow.

python examples/circle.py [picture.png]
"""

import math
import sys

import torch
from matplotlib.figure import Figure
from toy_flow import MLP, train

import lsf

torch.manual_seed(0)
angles = torch.rand(20_000) * 2 * math.pi
circle = train(
    MLP(2), 2 * torch.stack([angles.cos(), angles.sin()], 1) + 0.15 * torch.randn(20_000, 2), 2000
)


def coupled(state, t):
    x, y, z = state.unbind(1)
    return torch.cat(
        [circle(state[:, :2], t), ((x**2 - y**2) * (z + 1)).clamp(-100, 100)[:, None]], 1
    )


def log_density(velocity, points, traced):
    """The prior of the plane, less the exact trace over the first `traced` coordinates."""
    parts = lsf.spans(points.shape[1:], [(0, 2), (0, traced)])
    found = lsf.diagnose(
        velocity, points, parts, steps=24, sway=0, solver="midpoint", noise="exact"
    ).scores
    return (
        2 * found["prior"][:, 0] + traced * (found["ll"] - found["prior"])[:, 1]
    )  # scores are per coordinate


axis = torch.linspace(-3, 3, 71)
plane = torch.cartesian_prod(axis, axis).flip(1)
space = torch.cat([plane, torch.ones(len(plane), 1)], 1)
densities = {
    "2-D flow": log_density(circle, plane, 2).exp(),
    "3-D flow, not sealed": log_density(coupled, space, 3).exp(),
    "3-D flow, sealed": log_density(coupled, space, 2).exp(),
}
plain, leaky, sealed = densities.values()
for name, density in densities.items():
    print(
        f"{name}: mass {density.sum() * (6 / 70) ** 2:.3f},",
        f"largest error {(density - plain).abs().max():.2g}",
    )
assert torch.allclose(sealed, plain, atol=1e-4)
assert (leaky - plain).abs().max() > plain.max()

figure = Figure((10, 3.4), layout="constrained")
for plot, (name, density) in zip(figure.subplots(1, 3), densities.items()):
    plot.imshow(
        density.view(71, 71),
        "magma",
        vmin=0,
        vmax=1.3 * plain.max(),
        origin="lower",
        extent=(-3, 3, -3, 3),
    )
    plot.set_title(name)
figure.savefig(sys.argv[1] if sys.argv[1:] else "circle.png", dpi=90)
