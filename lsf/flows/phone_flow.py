"""Small flows conditioned on frame-aligned phones, as trained by `lsf fit`."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from datamodules.files import atomically, file_hash
from datamodules.phones import PHONES, SILENCE
from datamodules.records import InputError, Recording, Segment
from lsf.calibration import Calibration
from lsf.flows.base import Flow, Sample
from lsf.flows.dit import DiT
from lsf.flows.frontends import EncoderFrontEnd, MelFrontEnd
from lsf.flows.layout import Shape
from lsf.flows.viterbi import viterbi

FORMAT = 1
CLASSES = (*PHONES, SILENCE)
CLASS = {phone: i for i, phone in enumerate(CLASSES)}
PAUSE, UNKNOWN = len(PHONES), len(CLASSES)
STAGES = 4  # a frame's token also says which quarter of its phone it lies in


@dataclass(frozen=True)
class Design:
    """
    Args:
        encoder: A wav2vec2-style model, by hub name or folder. Without one the features are log-mel frames.
        layers: The encoder's layers to read, from 1.
        hidden: Width of the frame classifier.
        features: Channels that log-mel frames are projected to.
        width: Width of the DiT.
        depth: Its number of blocks.
    """

    encoder: str | None = None
    layers: tuple[int, ...] = (6, 10)
    hidden: int = 256
    features: int = 32
    width: int = 96
    depth: int = 3


@dataclass(frozen=True)
class PhoneSample(Sample):
    posteriors: Tensor  # (frames, classes), in logs


def phone_classes(segments: Sequence[Segment]) -> Tensor:
    return torch.tensor([CLASS[segment.phone] for segment in segments])


def frame_owners(spans: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    """For each frame, its phone (one past the last in a pause) and its stage within that phone."""
    owner, stage = torch.full((frames,), len(spans)), torch.zeros(frames, dtype=torch.long)
    for i, (first, last) in enumerate(spans.tolist()):
        owner[first:last] = i
        stage[first:last] = (2 * torch.arange(last - first) + 1) * STAGES // (2 * (last - first))
    return owner, stage


def frame_tokens(classes: Tensor, spans: Tensor, frames: int) -> Tensor:
    """(..., phones) classes to (..., frames) tokens."""
    owner, stage = frame_owners(spans, frames)
    per_frame = nn.functional.pad(classes, (0, 1), value=PAUSE)[..., owner]
    return per_frame * STAGES + stage * (per_frame < PAUSE)


class PhoneFlow(Flow):
    frames_per_second = 50.0
    best_metric = "combined"
    denoising_times = (0.05, 0.15)

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.front_end = EncoderFrontEnd(design.encoder, design.layers) if design.encoder else MelFrontEnd()
        channels = self.front_end.channels
        self.mean, self.scale = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.ones(channels))
        self.hidden = nn.Sequential(nn.Linear(channels, design.hidden), nn.GELU())
        self.classifier = nn.Linear(design.hidden, len(CLASSES))
        features = len(CLASSES) if design.encoder else design.features
        self.projection = nn.Linear(features if design.encoder else channels, features)
        self.dit = DiT(Shape(features, 64, design.width, design.depth, design.width // 32, None, 5, 8, reach=12))
        self.phone_embedding = nn.Embedding(UNKNOWN + 1, 64)
        self.stage_embedding = nn.Embedding((UNKNOWN + 1) * STAGES, 64)
        self.calibration: Calibration | None = None

    def sample(self, recording: Recording) -> PhoneSample:
        return self.read(recording, self.front_end(recording))

    def read(self, recording: Recording, raw: Tensor) -> PhoneSample:
        """An encoder's posteriors place the phones better than the aligner did, and show missing words."""
        basis, posteriors = self.analyse(raw)
        if self.design.encoder and not recording.own_alignment:
            recording = self._realigned(recording, posteriors)
        spans = self.frame_spans(recording.segments, recording.offset, len(raw))
        return PhoneSample(recording, self.projection(basis), spans, posteriors)

    def analyse(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """What the projection reads, and each frame's log posteriors.

        With an encoder, the flow models the fourth roots of the posteriors, scaled to unit length. Hidden
        activations will not do: unclear phones lie near their origin, where every condition fits well.
        """
        frames = (raw.to(self.mean) - self.mean) / self.scale
        posteriors = self.classifier(self.hidden(frames)).log_softmax(-1)
        return nn.functional.normalize((posteriors / 4).exp()) if self.design.encoder else frames, posteriors

    def _realigned(self, recording: Recording, posteriors: Tensor) -> Recording:
        words = [phone_classes(word).tolist() for word in recording.words]
        spans = viterbi(posteriors.detach().cpu().numpy(), words, PAUSE)
        times = (spans / self.frames_per_second + recording.offset).round(6).tolist()
        moved = (replace(segment, start=a, end=b) for segment, (a, b) in zip(recording.segments, times))
        return replace(recording, segments=tuple(moved))

    def tokens(self, sample: Sample, classes: Tensor) -> Tensor:
        spoken = torch.tensor([segment.spoken for segment in sample.recording.segments])
        return frame_tokens(classes[..., spoken], sample.spans[spoken], len(sample.features))

    def embed(self, tokens: Tensor) -> Tensor:
        tokens = tokens.to(self.device)
        return self.phone_embedding(tokens // STAGES) + self.stage_embedding(tokens)

    def text(self, sample: Sample, given: bool) -> Tensor:
        tokens = self.tokens(sample, phone_classes(sample.recording.segments))
        return self.embed(tokens if given else torch.full_like(tokens, UNKNOWN * STAGES))

    def own_state(self) -> dict[str, Tensor]:
        return {key: value for key, value in self.state_dict().items() if not key.startswith("front_end.")}

    def save(self, folder: Path) -> None:
        with atomically(folder / "weights.safetensors") as scratch:
            scratch.write_bytes(save({key: value.half().contiguous() for key, value in self.own_state().items()}))
        self.save_description(folder)

    def save_description(self, folder: Path) -> None:
        calibration = self.calibration and asdict(self.calibration)
        with atomically(folder / "flow.json") as scratch:
            scratch.write_text(
                json.dumps({"format": FORMAT, "design": asdict(self.design), "calibration": calibration})
            )

    @classmethod
    def load(cls, folder: Path, encoder: str | None = None) -> "PhoneFlow":
        """`encoder` is where to find the flow's encoder, if not under the name that it was trained with."""
        try:
            saved = json.loads((folder / "flow.json").read_text())
            state = load_file(folder / "weights.safetensors")
            version, design = saved["format"], saved["design"]
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise InputError(f"{folder}: not a flow written by `lsf fit` ({error})") from error
        if version != FORMAT:
            raise InputError(f"{folder}: flow format {version} needs a newer lsf")
        design |= {"layers": tuple(design["layers"]), "encoder": design["encoder"] and (encoder or design["encoder"])}
        flow = cls(Design(**design))
        if {k: v.shape for k, v in state.items()} != {k: v.shape for k, v in flow.own_state().items()}:
            raise InputError(f"{folder}: the weights do not fit flow.json and its encoder")
        flow.load_state_dict(state, strict=False)
        flow.calibration = saved["calibration"] and Calibration(**saved["calibration"])
        flow.identity = f"{flow.front_end.identity} {file_hash(folder / 'weights.safetensors')}"
        return flow.eval().requires_grad_(False)
