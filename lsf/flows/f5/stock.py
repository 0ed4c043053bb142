"""Any backbone of the f5-tts package, run as that package runs it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lsf.flows.base import Sample
from lsf.flows.f5.inputs import TTSFlow, Vocabulary, read_vocabulary, tokenize
from lsf.nn.products import Precision, fastest_precision


class StockCondition(NamedTuple):
    tokens: Tensor
    dropped: bool


class StockFlow(TTSFlow):
    """A flow around f5-tts's `DiT`, `UNetT` or `MMDiT`; by default with the released vocabulary."""

    def __init__(self, backbone: nn.Module, vocabulary: Vocabulary | None = None) -> None:
        super().__init__()
        self.backbone = backbone
        self.vocabulary = vocabulary or read_vocabulary()

    def condition(self, sample: Sample, given: bool) -> StockCondition:
        tokens = tokenize(sample.recording.text, self.vocabulary)
        return StockCondition(tokens.to(self.device), dropped=not given)

    def velocity(self, x: Tensor, t: Tensor, context: Tensor, condition: StockCondition) -> Tensor:
        text = condition.tokens.expand(len(x), -1)
        return self.backbone(x=x, cond=context, text=text, time=t, drop_text=condition.dropped)

    def choose_precision(self, asked: Precision, device: torch.device) -> Precision:
        if asked == "auto":
            return fastest_precision(device, getattr(self.backbone, "dim", 0))
        return super().choose_precision(asked, device)
