"""Callbacks that save, evaluate and show a run. No step uses a collective, so ranks may differ in length."""

import time
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from datamodules.module import Batch, SpeechDataModule
from datamodules.records import InputError
from lsf.evaluation.metric import PhoneAUROC
from lsf.evaluation.rows import Prediction
from lsf.evaluation.run_folder import RunFolder, read_part
from lsf.evaluation.summary import summarise
from lsf.evaluation.tracking import Tracker
from lsf.module import Detector


class Writer(Callback):
    """Plans what is left to do, and saves each batch as it is done."""

    def __init__(self, folder: RunFolder, data: SpeechDataModule) -> None:
        self.folder, self.data = folder, data

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        assert isinstance(pl_module, Detector)
        done = trainer.strategy.broadcast(self.folder.done() if trainer.is_global_zero else set())
        if not (self.folder.path / "identity.json").exists():
            raise InputError(f"rank {trainer.global_rank} cannot see {self.folder.path}; nodes must share it")
        if done and trainer.is_global_zero:
            print(f"Resuming: {len(done):,} of {len(self.data.utterances):,} utterances are done.", flush=True)
        self.data.plan(done, trainer.global_rank, trainer.world_size, pl_module.method.most_trajectories)

    def on_predict_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Prediction, *_: Any, **__: Any
    ) -> None:
        self.folder.save(outputs)


class Evaluation(Callback):
    """Running AUROC over the saved rows of all ranks, then the run's final files."""

    def __init__(self, folder: RunFolder, data: SpeechDataModule, tracker: Tracker, every: float = 10.0) -> None:
        self.folder, self.data, self.tracker, self.every = folder, data, tracker, every
        self.running, self.seen = PhoneAUROC(), set[Path]()

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.started, self.due, self.segments, self.earlier = time.monotonic(), 0.0, 0, set(self.folder.parts())
        if trainer.is_global_zero:
            self.tracker.start()

    def on_predict_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.is_global_zero and self.tracker.enabled and (now := time.monotonic()) >= self.due:
            self._read_new_parts()
            if self.running.update_called:
                self.tracker.progress(self.running.compute(), self.segments / (now - self.started))
            self.due = now + max(self.every, 50 * (time.monotonic() - now))  # at most 2% of the run

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Detector)
        trainer.strategy.barrier()
        if not trainer.is_global_zero:
            return
        seconds, utterances = time.monotonic() - self.started, self.data.utterances
        merged = self.folder.merge(utterances)
        self._read_new_parts()
        summary = summarise(merged, utterances, self.data.corpus, self.running.compute()) | {
            "score": pl_module.flow.best_metric,
            "flow": pl_module.flow.identity,
            "precision": pl_module.flow.dit.precision,
            "times": pl_module.method.times,
            "passes": pl_module.method.passes(merged.rows["utterance"].value_counts().field("counts").to_pylist()),
            "seconds": round(seconds, 2),
            "segments_per_second": round(self.segments / seconds, 2),
        }
        self.tracker.finish(merged.rows, utterances, summary)
        self.folder.finish(merged, utterances, summary)

    def _read_new_parts(self) -> None:
        for path in self.folder.parts():
            if path not in self.seen and len(rows := read_part(path).rows):
                self.running.update(rows)
                self.segments += len(rows) * (path not in self.earlier)
            self.seen.add(path)


class Progress(Callback):
    """Rank 0's share of the cost, which stands for all ranks because their shares are equal."""

    def __init__(self, data: SpeechDataModule) -> None:
        self.data, self.bar = data, tqdm(disable=True)

    def on_predict_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Batch, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if batch_idx == 0 and trainer.is_global_zero:
            total, layout = sum(job.cost for job in self.data.jobs), "{l_bar}{bar}| {elapsed} gone, {remaining} left"
            self.bar = tqdm(desc="Scoring", total=total * (1 + 1e-9), bar_format=layout, smoothing=0, mininterval=1)

    def on_predict_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Prediction, batch: Batch, *_: Any, **__: Any
    ) -> None:
        self.bar.update(batch.cost)

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.close()
