"""A flow's phones, and the tokens that condition its frames."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.phones import PHONES, SILENCE
from datamodules.records import InputError, Segment

QUARTERS = 4  # a frame's token also says which quarter of its phone it lies in


class Inventory:
    """Classes are the phones, then a pause. One more stands for a phone that is not known."""

    def __init__(self, phones: Sequence[str] = PHONES) -> None:
        self.phones = tuple(phones)
        self.names = (*phones, SILENCE)
        self.pause = len(phones)
        self.unknown = len(phones) + 1
        self._classes = {phone: i for i, phone in enumerate(phones)}

    @classmethod
    def covering(cls, phones: Iterable[str]) -> "Inventory":
        """All of English for English speech, and otherwise the symbols that occur."""
        found = set(phones)
        return cls(PHONES if found <= set(PHONES) else sorted(found))

    def index(self, phone: str) -> int:
        if phone not in self._classes:
            raise InputError(f"unknown phone {phone!r}: the flow knows {' '.join(self.phones)}")
        return self._classes[phone]

    def classes(self, segments: Sequence[Segment]) -> Tensor:
        return torch.tensor([self.index(segment.phone) for segment in segments])

    def frame_tokens(self, classes: Tensor, spans: Tensor, frames: int) -> Tensor:
        """(..., phones) classes to (..., frames) tokens."""
        owner = torch.full((frames,), len(spans))
        quarter = torch.zeros(frames, dtype=torch.long)
        for i, (first, last) in enumerate(spans.tolist()):
            length = last - first
            owner[first:last] = i
            quarter[first:last] = (2 * torch.arange(length) + 1) * QUARTERS // (2 * length)
        per_frame = F.pad(classes, (0, 1), value=self.pause)[..., owner]
        return per_frame * QUARTERS + quarter * (per_frame < self.pause)
