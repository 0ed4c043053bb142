"""A progress bar that counts work, since batches differ in cost."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from datamodules.module import Batch
from lsf.runs.prediction import Prediction

BAR_LAYOUT = "{l_bar}{bar}| {elapsed} gone, {remaining} left"
BAR_STEPS = 10_000


class Progress(Callback):
    """Rank 0 stands for all ranks, because their shares are equal."""

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar = tqdm(
            desc="Scoring",
            total=BAR_STEPS,
            bar_format=BAR_LAYOUT,
            smoothing=0,
            mininterval=1,
            delay=1,
            disable=not trainer.is_global_zero,
        )

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Prediction,
        batch: Batch,
        *_: Any,
        **__: Any,
    ) -> None:
        self.bar.update(round(batch.progress * BAR_STEPS) - self.bar.n)

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.close()
