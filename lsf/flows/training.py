"""Flow matching (Eq. 6) for phone-conditioned flows."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

from datamodules.pieces import cut
from datamodules.records import InputError, Recording
from lsf.flows.frames import Frames, fit_classifier, fit_projection
from lsf.flows.frontends import EncoderFrontEnd
from lsf.flows.layout import Layout
from lsf.flows.muon import Muon
from lsf.flows.phone_flow import Design, PhoneFlow


class FlowMatching(LightningModule):
    """
    Args:
        design: The flow's features and size.
        rows: Crops in a batch.
        crop: Frames in a crop, at 50 a second.
        learning_rate: The peak, for Muon on the blocks' matrices and AdamW on the rest.
        classifier_epochs: Passes over the frames when fitting the frame classifier.
    """

    def __init__(
        self,
        design: Design = Design(),  # noqa: B008
        rows: int = 32,
        crop: int = 48,
        learning_rate: float = 3e-3,
        classifier_epochs: int = 3,
    ) -> None:
        super().__init__()
        self.rows, self.crop, self.learning_rate, self.classifier_epochs = rows, crop, learning_rate, classifier_epochs
        self.flow = PhoneFlow(design)
        self.automatic_optimization = False
        for layer in (*self.flow.dit.modulations, self.flow.dit.state_out):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    @torch.no_grad()
    def read(self, recordings: Iterable[Recording]) -> None:
        """Fit the front end to the speech, and keep its features to train on."""
        flow = self.flow
        if isinstance(flow.front_end, EncoderFrontEnd):
            flow.front_end.keep_on_disk = True
        raw = [
            (piece, flow.front_end(piece).cpu()) for recording in recordings for piece in cut(recording, flow.longest)
        ]
        if not raw:
            raise InputError("no utterance could be read and aligned, so there is nothing to train on")
        frames = Frames.join(flow, raw)
        fit_classifier(flow, frames, self.classifier_epochs)
        if flow.design.encoder:
            del frames
            frames = Frames.join(flow, [(flow.read(piece, x).recording, x) for piece, x in raw])
            fit_classifier(flow, frames, self.classifier_epochs)  # on its own alignment
        fit_projection(flow, frames)
        self.frames = Frames.join(flow, [(s.recording, s.features) for s in (flow.read(*pair) for pair in raw)])

    def train_dataloader(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        return self.frames.crops(self.rows, self.crop)

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> None:
        (x, context, tokens), dit = batch, self.flow.dit
        noise = torch.randn_like(x)
        time = torch.rand(len(x), 1, device=x.device) ** 1.5  # phones are decided near the noise end
        condition = dit.condition_in(torch.cat([context, self.flow.embed(tokens)], -1))
        layout = Layout([x.shape[1]] * len(x), dit.shape, x.device)
        velocity = dit(noise.lerp(x, time[..., None]), condition, dit.modulation(time), layout)
        loss = nn.functional.mse_loss(velocity, x - noise)
        self.manual_backward(loss)
        progress = self.trainer.fit_loop.epoch_loop.total_batch_idx / self.trainer.num_training_batches
        for optimiser in self.trainer.optimizers:
            optimiser.param_groups[0]["lr"] = self.learning_rate * min(0.05 + progress * 30, 1, (1 - progress) * 2)
            optimiser.step()
            optimiser.zero_grad()
        self.log("loss", loss, prog_bar=True)

    def configure_optimizers(self) -> Any:
        flow = self.flow
        named = dict(flow.dit.named_parameters())
        matrices = [named.pop(n) for n in list(named) if n.startswith("blocks.") and n.endswith("weight")]
        rest = [*named.values(), *flow.phone_embedding.parameters(), *flow.stage_embedding.parameters()]
        return [Muon(matrices, self.learning_rate), torch.optim.AdamW(rest, betas=(0.9, 0.99), fused=True)]
