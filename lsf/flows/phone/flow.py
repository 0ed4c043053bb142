"""The flow: a frame classifier on a front end, and a small DiT over its features."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.records import Recording
from lsf.flows.base import Denoiser, PhoneScores, Sample
from lsf.flows.packed import PackedFlow
from lsf.flows.phone.design import Design
from lsf.flows.phone.front_ends import FRAME_RATE, EncoderFrontEnd, MelFrontEnd
from lsf.flows.phone.inventory import QUARTERS, Inventory
from lsf.flows.phone.rivals import PhoneSample, contrast
from lsf.flows.phone.viterbi import viterbi
from lsf.nn.dit import DiT
from lsf.nn.layout import Shape

TOKEN_WIDTH = 64


class PhoneFlow(PackedFlow):
    frames_per_second = FRAME_RATE
    best_metric = "combined"
    always_denoises = True
    denoising_times = (0.05, 0.15)

    def __init__(self, design: Design, inventory: Inventory) -> None:
        classes = len(inventory.names)
        features = classes if design.encoder else design.features
        heads = design.width // 32
        shape = Shape(
            features, TOKEN_WIDTH, design.width, design.depth, heads, kernel=5, groups=8, reach=12
        )
        super().__init__(DiT(shape))
        self.design = design
        self.inventory = inventory
        self.front_end = (
            EncoderFrontEnd(design.encoder, design.layers) if design.encoder else MelFrontEnd()
        )
        channels = self.front_end.channels
        self.mean = nn.Buffer(torch.zeros(channels))
        self.scale = nn.Buffer(torch.ones(channels))
        self.hidden = nn.Sequential(nn.Linear(channels, design.hidden), nn.GELU())
        self.classifier = nn.Linear(design.hidden, classes)
        self.projection = nn.Linear(features if design.encoder else channels, features)
        self.phone_embedding = nn.Embedding(classes + 1, TOKEN_WIDTH)
        self.stage_embedding = nn.Embedding((classes + 1) * QUARTERS, TOKEN_WIDTH)

    def features(self, recording: Recording) -> Tensor:
        return self.sample(recording).features

    def sample(self, recording: Recording) -> PhoneSample:
        return self.read(recording, self.front_end(recording))

    def read(self, recording: Recording, raw: Tensor) -> PhoneSample:
        """An encoder's posteriors place phones better than the aligner, and show missing words."""
        basis, posteriors = self.analyse(raw)
        classes = self.inventory.classes(recording.segments)
        if self.design.encoder and not recording.own_alignment:
            recording = self._realigned(recording, posteriors)
        spans = self.frame_spans(recording.segments, recording.offset, len(raw))
        return PhoneSample(recording, self.projection(basis), spans, classes, posteriors)

    def analyse(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """What the projection reads, and each frame's log posteriors.

        With an encoder, the flow models the fourth roots of the posteriors, scaled to unit length.
        Hidden activations will not do: unclear phones lie near their origin, where every condition
        fits well.
        """
        frames = (raw.to(self.mean) - self.mean) / self.scale
        posteriors = self.classifier(self.hidden(frames)).log_softmax(-1)
        basis = F.normalize((posteriors / 4).exp()) if self.design.encoder else frames
        return basis, posteriors

    def _realigned(self, recording: Recording, posteriors: Tensor) -> Recording:
        words = [self.inventory.classes(word).tolist() for word in recording.words]
        spans = viterbi(posteriors.detach().cpu().numpy(), words, self.inventory.pause)
        times = (spans / self.frames_per_second + recording.offset).round(6).tolist()
        moved = (
            replace(s, start=start, end=end) for s, (start, end) in zip(recording.segments, times)
        )
        return replace(recording, segments=tuple(moved))

    def condition(self, sample: Sample, given: bool) -> Tensor:
        if given:
            return self.expecting(sample, self.inventory.classes(sample.recording.segments))
        return self.embed(torch.full((len(sample.features),), self.inventory.unknown * QUARTERS))

    def expecting(self, sample: Sample, classes: Tensor) -> Tensor:
        """The condition that the sample's segments hold `classes`, of shape (..., phones)."""
        spoken = torch.tensor([segment.spoken for segment in sample.recording.segments])
        frames = len(sample.features)
        tokens = self.inventory.frame_tokens(classes[..., spoken], sample.spans[spoken], frames)
        return self.embed(tokens)

    def embed(self, tokens: Tensor) -> Tensor:
        tokens = tokens.to(self.device)
        return self.phone_embedding(tokens // QUARTERS) + self.stage_embedding(tokens)

    def scores(self, samples: Sequence[Sample], denoise: Denoiser) -> list[PhoneScores]:
        own = [sample for sample in samples if isinstance(sample, PhoneSample)]
        return contrast(own, self.expecting, denoise, self.inventory)

    def own_state(self) -> dict[str, Tensor]:
        """The trained tensors: all but the frozen encoder's."""
        state = self.state_dict()
        return {key: state[key] for key in state if not key.startswith("front_end.")}
