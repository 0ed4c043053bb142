"""Flow matching (Eq. 6) for phone-conditioned flows."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from datamodules.corpora import default_layout, read_corpus
from datamodules.module import SpeechDataModule
from datamodules.pieces import cut
from datamodules.records import InputError, Recording, Skipped, Utterance
from lsf.flows.phone.design import Design
from lsf.flows.phone.flow import PhoneFlow
from lsf.flows.phone.front_ends import caching
from lsf.flows.phone.inventory import Inventory
from lsf.flows.phone.storage import save_phone_flow
from lsf.nn.layout import Layout
from lsf.training.calibrating import calibrate
from lsf.training.frames import Crop, Crops, Frames
from lsf.training.front import fit_front
from lsf.training.muon import Muon

log = logging.getLogger(__name__)


class FlowMatching(LightningModule):
    """Trains `flow` on three speakers in four, and calibrates it on the fourth.

    Args:
        design: The flow's features and size.
        steps: Training steps. The trainer stops after them, or at its own limit.
        native: A folder or manifest of correct speech to train on as well.
        rows: Crops in a batch.
        crop: Frames in a crop, at 50 a second.
        learning_rate: The peak, for Muon on the blocks' matrices and AdamW on the rest.
        classifier_epochs: Passes over the frames when fitting the frame classifier.
    """

    def __init__(
        self,
        design: Design = Design(),  # noqa: B008
        steps: int = 2500,
        native: Path | None = None,
        rows: int = 32,
        crop: int = 48,
        learning_rate: float = 3e-3,
        classifier_epochs: int = 3,
    ) -> None:
        super().__init__()
        self.steps = steps
        self.native = native and Path(native)
        self.rows = rows
        self.crop = crop
        self.learning_rate = learning_rate
        self.classifier_epochs = classifier_epochs
        self.flow = _untrained(design, Inventory())
        self.frames: Frames | None = None

    def save(self, folder: Path | str) -> None:
        """Write a folder that serves as `--model.flow`."""
        save_phone_flow(self.flow, Path(folder))

    def setup(self, stage: str) -> None:
        """Fit the front end to the speech, and keep its features to train on."""
        if self.trainer.precision != "32-true":
            raise InputError("flows are small, and train in the trainer's default precision")
        if self.frames is None:
            recordings = self._training_speech()
            inventory = Inventory.covering(s.phone for r in recordings for s in r.segments)
            self._adopt(inventory)
            self.flow.to(self.trainer.strategy.root_device)
            # Every rank must arrive at the same features.
            seed = self.trainer.strategy.broadcast(int(torch.randint(2**31, ())))
            with torch.random.fork_rng([]), caching(self.flow):
                torch.default_generator.manual_seed(seed)
                self.frames = fit_front(self.flow, recordings, self.classifier_epochs)
        generator = torch.Generator().manual_seed(int(torch.randint(2**31, ())) + self.global_rank)
        crops = Crops(self.frames, self.steps, self.rows, self.crop, generator)
        self._data.training_batches = crops
        self.flow.origin = ""
        self.flow.train().requires_grad_(False)
        for network in self._networks():
            network.requires_grad_()

    def _training_speech(self) -> list[Recording]:
        utterances = self._data.select("fit")
        if self.native:
            utterances = utterances + read_corpus(default_layout(self.native), self.native)
        if self.trainer.fast_dev_run:  # type: ignore[attr-defined]
            utterances = utterances[:16]
        pieces = [p for whole in self._readable(utterances) for p in cut(whole, self.flow.longest)]
        if not pieces:
            raise InputError("no utterance could be read and aligned; there is nothing to train on")
        return pieces

    @property
    def _data(self) -> SpeechDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, SpeechDataModule):
            raise InputError("FlowMatching needs a SpeechDataModule as `datamodule`")
        return data

    def _readable(self, utterances: Sequence[Utterance]) -> Iterator[Recording]:
        for item in self._data.stream(utterances):
            if isinstance(item, Skipped):
                log.warning(f"Skipped {item.utterance}: {item.reason}")
            else:
                yield item

    def _adopt(self, inventory: Inventory) -> None:
        if inventory.phones != self.flow.inventory.phones:
            self.flow = _untrained(self.flow.design, inventory)
        for tensor in self.flow.own_state().values():
            tensor.copy_(self.trainer.strategy.broadcast(tensor.cpu()))

    def _networks(self) -> list[nn.Module]:
        return [self.flow.dit, self.flow.phone_embedding, self.flow.stage_embedding]

    def training_step(self, batch: Crop) -> Tensor:
        dit = self.flow.dit
        x = batch.x
        noise = torch.randn_like(x)
        time = torch.rand(len(x), 1, device=x.device) ** 1.5  # phones are decided near the noise
        condition = dit.condition_in(torch.cat([batch.context, self.flow.embed(batch.tokens)], -1))
        layout = Layout([x.shape[1]] * len(x), dit.shape, x.device)
        velocity = dit(noise.lerp(x, time[..., None]), condition, dit.modulation(time), layout)
        loss = nn.functional.mse_loss(velocity, x - noise)
        self.log("loss", loss, prog_bar=True)
        return loss

    def on_train_epoch_end(self) -> None:
        self.trainer.should_stop = True

    def configure_optimizers(self) -> OptimizerLRScheduler:
        matrices = [weight for weight in self.flow.dit.blocks.parameters() if weight.ndim == 2]
        everything = [weight for network in self._networks() for weight in network.parameters()]
        rest = [weight for weight in everything if not any(weight is m for m in matrices)]
        optimiser = Muon(matrices, rest, self.learning_rate)
        steps = min(self.steps, self.trainer.estimated_stepping_batches)

        def share_of_peak(step: int) -> float:
            progress = step / steps
            return max(min(0.05 + 30 * progress, 1, 2 * (1 - progress)), 0)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, share_of_peak)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_fit_end(self) -> None:
        for tensor in self.flow.own_state().values():
            tensor.copy_(tensor.half())  # as it is saved
        self.flow.to(self.trainer.strategy.root_device).freeze()
        if not self.trainer.fast_dev_run:  # type: ignore[attr-defined]
            with caching(self.flow):
                held_out = self._readable(self._data.select("validation"))
                self.flow.calibration = calibrate(self.flow, held_out)

    def on_save_checkpoint(self, checkpoint: Any) -> None:
        checkpoint["phones"] = list(self.flow.inventory.phones)

    def on_load_checkpoint(self, checkpoint: Any) -> None:
        if tuple(checkpoint["phones"]) != self.flow.inventory.phones:
            self.flow = _untrained(self.flow.design, Inventory(checkpoint["phones"]))


def _untrained(design: Design, inventory: Inventory) -> PhoneFlow:
    """Its field starts at zero, with every block closed."""
    flow = PhoneFlow(design, inventory)
    for layer in (*flow.dit.modulations, flow.dit.state_out):
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)
    return flow
