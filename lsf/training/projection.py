"""Fitting the projection from the listener's side to the flow's features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lsf.flows.phone.flow import PhoneFlow
from lsf.training.examples import Example
from lsf.training.frames import Frames

MOST_FLOW_FRAMES = 900_000  # more add nothing to a flow this small


@torch.no_grad()
def flow_frames(flow: PhoneFlow, examples: Sequence[Example]) -> Frames:
    """Fit the projection, and return the features to train the vector field on."""
    frames = sum(len(example.raw) for example in examples)
    count = max(len(examples) * MOST_FLOW_FRAMES // frames, 1)
    chosen = [examples[i] for i in torch.randperm(len(examples))[:count].tolist()]
    if flow.sketch:
        _fit_sketch(flow, flow.sketch, chosen[: len(chosen) // 4 + 1])
    basis = Frames.join(flow, ((one.segments, flow.analyse(one.raw)[0]) for one in chosen))
    _fit_projection(flow, basis)
    features = flow.projection(basis.values.to(flow.device)).cpu()
    return Frames(features, basis.tokens, basis.inventory)


def _fit_sketch(flow: PhoneFlow, sketch: nn.Linear, examples: Sequence[Example]) -> None:
    def hidden(example: Example) -> Tensor:
        return flow.listener(flow.listener.standardise(example.raw)).hidden

    frames = Frames.join(flow, ((one.segments, hidden(one)) for one in examples))
    values = frames.values[frames.known].double()
    weight = _discriminants(values, frames.tokens[frames.known])[-sketch.out_features :]
    sketch.weight.copy_(weight)
    sketch.bias.copy_(-weight @ values.mean(0))


def _fit_projection(flow: PhoneFlow, frames: Frames) -> None:
    """Give the features zero mean and unit average variance. Mel frames are reduced by LDA."""
    known = frames.known
    basis = frames.values[known].double()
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
