"""Beyond speech: synthetic local anomalies in scikit-learn's digits and in a time series.

python examples/anomalies.py [picture.png]
"""

import math
import sys

import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from toy_flow import MLP, train

import lsf


def digits():
    """The anomaly is a 2 x 2 patch with its ink inverted."""
    images = torch.tensor(load_digits().images, dtype=torch.float32)
    images = (images + torch.rand_like(images))[torch.randperm(len(images))] / 8.5 - 1
    return images[:1400], images[1400:], lsf.patches((8, 8), 2), lambda x: -x


def series():
    """Two sines of random pitch and phase. In the anomaly, a faster one joins for 8 points."""
    pitch, phase, other = torch.rand(3, 20_400, 1)
    angle = torch.arange(64) / 64 * 2 * math.pi * (2 + pitch)
    waves = (
        (angle + 7 * phase).sin()
        + 0.5 * (2 * angle + 7 * other).sin()
        + 0.15 * torch.randn(20_400, 64)
    )
    parts = lsf.spans((64,), [(first, first + 8) for first in range(0, 64, 8)])
    return waves[:20_000], waves[20_000:], parts, lambda x: x + 0.4 * (1.5 * torch.arange(64)).sin()


class Skip(MLP):
    """The MLP corrects the exact velocity of a Gaussian fitted to the data."""

    def __init__(self, data):
        super().__init__(64, 192)
        self.centre = data.flatten(1).mean(0)
        self.variances, self.axes = torch.linalg.eigh(data.flatten(1).T.cov())

    def forward(self, x, t):
        s = t.reshape(-1, 1)
        gain = (s * self.variances - (1 - s)) / (s**2 * self.variances + (1 - s) ** 2)
        gaussian = self.centre + ((x.flatten(1) - s * self.centre) @ self.axes * gain) @ self.axes.T
        return gaussian.view_as(x) + super().forward(x, t)


torch.manual_seed(0)
figure = Figure((11, 5.4), layout="constrained")
for panel, task in zip(figure.subfigures(2, 1), (digits, series)):
    normal, unseen, parts, spoil = task()
    flow = train(Skip(normal), normal, 1500)
    odd = torch.arange(len(unseen)) % 2 == 0
    truth = (torch.arange(len(parts)) == torch.randint(len(parts), (len(unseen), 1))) & odd[:, None]
    changed = torch.tensordot(truth.float(), parts.float(), 1) > 0
    x = torch.where(changed, spoil(unseen), unseen)

    local = lsf.diagnose(flow, x, parts, sway=0, probes=4)
    whole = lsf.diagnose(flow, x, torch.ones_like(parts[:1]), sway=0, probes=4).scores["ll"]
    usual = lsf.diagnose(flow, normal[:400], parts, sway=0, probes=4).scores
    scores = {
        name: (local.scores[name] - usual[name].mean(0)) / usual[name].std(0)
        for name in ("ll", "disp", "cos")
    }
    areas = {}
    for name, values in (scores | {"whole-sample ll": whole.expand_as(truth)}).items():
        areas[name] = roc_auc_score(truth.flatten(), -values.flatten())
        by_sample = roc_auc_score(odd, -values.amin(1))
        print(
            f"{task.__name__}, {name}: AUROC {areas[name]:.3f} over parts,",
            f"{by_sample:.3f} over samples",
        )
    assert areas["ll"] > areas["whole-sample ll"]

    heat = torch.tensordot(-scores["ll"], parts.double(), 1)
    panel.suptitle(
        f"{task.__name__}: red is a low sub-flow likelihood; the true anomaly is outlined"
    )
    if task is digits:
        for i, (above, below) in zip(
            range(0, 20, 2), panel.subplots(2, 10, subplot_kw={"xticks": [], "yticks": []}).T
        ):
            above.imshow(x[i], "gray_r")
            below.imshow(heat[i], "Reds", vmin=0, vmax=heat[i].max())
            above.contour(changed[i], [0.5], colors="tab:blue", linewidths=1)
    else:
        for i, plot in zip(range(0, 6, 2), panel.subplots(1, 3)):
            plot.imshow(
                heat[i][None],
                "Reds",
                aspect="auto",
                extent=(-0.5, 63.5, -2.2, 2.2),
                vmin=0,
                alpha=0.7,
            )
            plot.plot(x[i], color="black")
            plot.fill_between(
                range(64), -2.1, 2.1, where=changed[i], facecolor="none", edgecolor="tab:blue"
            )
figure.savefig(sys.argv[1] if sys.argv[1:] else "anomalies.png", dpi=90)
