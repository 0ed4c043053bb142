"""Training frames: fitting a flow's classifier and projection to them, and cropping them for flow matching."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.records import Recording
from lsf.flows.phone_flow import PAUSE, STAGES, UNKNOWN, PhoneFlow, frame_tokens, phone_classes

CLEAN = 1.8  # the lowest rating, out of 2, at which a phone counts as an example of itself
MARGIN = 5  # frames of each pause that are kept


def is_clean(label: int | None, rating: float | None) -> bool:
    return not label and (rating is None or rating >= CLEAN)


@dataclass(frozen=True)
class Frames:
    """The speech of a corpus, end to end. Phones that were not said well have the unknown token."""

    values: Tensor
    tokens: Tensor

    @classmethod
    def join(cls, flow: PhoneFlow, recordings: Sequence[tuple[Recording, Tensor]]) -> "Frames":
        values, tokens = [], []
        for recording, features in recordings:
            spoken = [segment for segment in recording.segments if segment.spoken]
            if not spoken:
                continue
            clean = torch.tensor([is_clean(segment.label, segment.rating) for segment in spoken])
            spans = flow.frame_spans(spoken, recording.offset, len(features))
            ids = frame_tokens(phone_classes(spoken).where(clean, UNKNOWN), spans, len(features))
            near_speech = F.max_pool1d((ids // STAGES != PAUSE).float()[None], 2 * MARGIN + 1, 1, MARGIN)[0] > 0
            values.append(features.cpu()[near_speech])
            tokens.append(ids[near_speech])
        return cls(torch.cat(values), torch.cat(tokens))

    @property
    def known(self) -> Tensor:
        return (self.tokens // STAGES != UNKNOWN).nonzero()[:, 0]

    def crops(self, rows: int, length: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Endless batches of (features, audio context, tokens), masked in every way that scoring masks them."""
        length, phones = min(length, len(self.tokens)), self.tokens // STAGES
        segment = F.pad((phones.diff() != 0) | (self.tokens.diff() < 0), (1, 0)).cumsum(0)
        while True:
            index = torch.randint(len(self.tokens) - length + 1, (rows, 1)) + torch.arange(length)
            x, tokens = self.values[index].float(), self.tokens[index]
            masking, hiding = torch.rand(2, rows, length).gather(
                2, (segment[index] - segment[index[:, :1]]).expand(2, -1, -1)
            )
            shared, null, partial, masked_share, hidden_share = torch.rand(5, rows, 1)
            masked = ((shared < 0.6) | (masking < masked_share)) & (phones[index] != PAUSE)
            hidden = (null < 0.2) | ((partial < 0.3) & (hiding < hidden_share / 2))
            yield x, x * ~masked[..., None], tokens.masked_fill(hidden, UNKNOWN * STAGES)


def fit_classifier(flow: PhoneFlow, frames: Frames, epochs: int, batch: int = 512) -> None:
    """Standardise the front end's output, and learn to name each frame's phone."""
    known, some = frames.known, frames.values[::8].float()
    flow.mean.copy_(some.mean(0))
    flow.scale.copy_(some.std(0) + 1e-3)
    network = torch.nn.ModuleList([flow.hidden, flow.classifier]).requires_grad_()
    steps = max(epochs * len(known) // batch, 20)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps, pct_start=0.1)
    with torch.enable_grad():
        for _ in range(steps):
            index = known[torch.randint(len(known), (batch,))]
            F.nll_loss(flow.analyse(frames.values[index])[1], frames.tokens[index].to(flow.device) // STAGES).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    network.requires_grad_(False)


def fit_projection(flow: PhoneFlow, frames: Frames) -> None:
    """Give the flow's features zero mean and unit average variance. Mel frames are first reduced by LDA."""
    known = frames.known
    basis = torch.cat([flow.analyse(frames.values[block])[0] for block in known.split(8192)]).cpu().double()
    size = flow.projection.out_features
    weight = torch.eye(size).double() if flow.design.encoder else _discriminants(basis, frames.tokens[known])[-size:]
    weight = weight / (basis @ weight.T).var(0).mean().sqrt()
    flow.projection.requires_grad_(False).weight.copy_(weight)
    flow.projection.bias.copy_(-weight @ basis.mean(0))


def _discriminants(values: Tensor, classes: Tensor) -> Tensor:
    """Directions that whiten the spread within classes, from the least discriminating to the most."""
    counts = classes.bincount()
    means = values.new_zeros(len(counts), values.shape[1]).index_add_(0, classes, values) / counts.clamp(min=1)[:, None]
    spreads, axes = torch.linalg.eigh((values - means[classes]).T.cov())
    whitening = axes / (spreads + 1e-2 * spreads.median()).sqrt()
    between = (means @ whitening).T.cov(aweights=counts.double().sqrt())  # so that rare phones count
    return (whitening @ torch.linalg.eigh(between)[1]).T
