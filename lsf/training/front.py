"""Fitting what comes before the vector field: the frame classifier and the projection."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.records import Recording
from lsf.flows.phone.flow import PhoneFlow
from lsf.training.frames import Frames


@torch.no_grad()
def fit_front(flow: PhoneFlow, recordings: Sequence[Recording], epochs: int) -> Frames:
    """Returns the flow's features of the recordings."""
    raw = [(recording, flow.front_end(recording).cpu()) for recording in recordings]
    frames = Frames.join(flow, raw)
    fit_classifier(flow, frames, epochs)
    if flow.design.encoder:  # again, on its own alignment
        del frames
        frames = Frames.join(flow, [(flow.read(r, values).recording, values) for r, values in raw])
        fit_classifier(flow, frames, epochs)
    fit_projection(flow, frames)
    samples = (flow.read(recording, values) for recording, values in raw)
    return Frames.join(flow, ((sample.recording, sample.features) for sample in samples))


def fit_classifier(flow: PhoneFlow, frames: Frames, epochs: int, batch: int = 512) -> None:
    """Standardise the front end's output, and learn to name each frame's phone."""
    some = frames.values[::8].float()
    flow.mean.copy_(some.mean(0))
    flow.scale.copy_(some.std(0) + 1e-3)
    known = frames.known
    classes = frames.classes
    network = torch.nn.ModuleList([flow.hidden, flow.classifier]).requires_grad_()
    steps = max(epochs * len(known) // batch, 20)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, steps, pct_start=0.1)
    with torch.enable_grad():
        for _ in range(steps):
            index = known[torch.randint(len(known), (batch,))]
            _, posteriors = flow.analyse(frames.values[index])
            F.nll_loss(posteriors, classes[index].to(flow.device)).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    network.requires_grad_(False)


def fit_projection(flow: PhoneFlow, frames: Frames) -> None:
    """Give the features zero mean and unit average variance. Mel frames are reduced by LDA."""
    known = frames.known
    blocks = [flow.analyse(frames.values[block])[0] for block in known.split(8192)]
    basis = torch.cat(blocks).cpu().double()
    size = flow.projection.out_features
    if flow.design.encoder:
        weight = torch.eye(size).double()
    else:
        weight = _discriminants(basis, frames.tokens[known])[-size:]
    weight = weight / (basis @ weight.T).var(0).mean().sqrt()
    flow.projection.requires_grad_(False).weight.copy_(weight)
    flow.projection.bias.copy_(-weight @ basis.mean(0))


def _discriminants(values: Tensor, classes: Tensor) -> Tensor:
    """Directions that whiten the spread within classes, from least discriminating to most."""
    counts = classes.bincount()
    totals = values.new_zeros(len(counts), values.shape[1]).index_add_(0, classes, values)
    means = totals / counts.clamp(min=1)[:, None]
    spreads, axes = torch.linalg.eigh((values - means[classes]).T.cov())
    whitening = axes / (spreads + 1e-2 * spreads.median()).sqrt()
    between = (means @ whitening).T.cov(aweights=counts.double().sqrt())  # so rare phones count
    return (whitening @ torch.linalg.eigh(between)[1]).T
