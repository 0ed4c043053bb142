"""The callback that keeps a run on disk. No step is a collective, so ranks may differ in length."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer

from datamodules.corpora.cmu_kids import KNOWN_TOTALS, PAPER_AUROCS
from datamodules.module import Batch, SpeechDataModule
from datamodules.records import InputError
from lsf.evaluation.accuracy import evaluate
from lsf.evaluation.columns import numbers
from lsf.runs.detector import Detector
from lsf.runs.folder import RunFolder
from lsf.runs.identity import identify
from lsf.runs.prediction import Prediction
from lsf.runs.ranks import all_finished
from lsf.runs.summary import RUN_FORMAT, Summary, Totals


class RunWriter(Callback):
    """Saves each batch as it is done, resumes from what is saved, and writes the run folder.

    It leaves a finished folder as it is, and writes nothing under `fast_dev_run`.

    Args:
        path: The run folder.
        config: The text of its `config.yaml`.
    """

    def __init__(self, path: Path | str, config: str = "") -> None:
        self.folder = RunFolder(path)
        self.config = config
        self.active = False
        self.held = ExitStack()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        data = getattr(trainer, "datamodule", None)
        if not (isinstance(pl_module, Detector) and isinstance(data, SpeechDataModule)):
            raise InputError("a RunWriter needs a Detector, and a SpeechDataModule as `datamodule`")
        self.model = pl_module
        self.data = data
        done = self._claim(trainer) if trainer.is_global_zero else None
        done = trainer.strategy.broadcast(done)
        self.active = done is not None
        if self.active and not (self.folder.path / "identity.json").exists():
            raise InputError(
                f"rank {trainer.global_rank} cannot see {self.folder.path}; nodes must share it"
            )
        self.resumed = data.done = done or set()

    def _claim(self, trainer: Trainer) -> set[str] | None:
        """The utterances that are done, or None if nothing is to be written."""
        if getattr(trainer, "fast_dev_run", False):
            return None
        identity = identify(self.model, self.data, trainer.strategy.root_device)
        self.folder.check(identity)
        if self.folder.finished:
            return None
        self.held.enter_context(self.folder.claim(identity, self.config))
        done = self.folder.batches.done()
        if done:
            total = len(self.data.utterances)
            print(f"Resuming: {len(done):,} of {total:,} utterances are done.", flush=True)
        return done

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.started = time.monotonic()
        self.progress = 0.0
        self.saver = self.held.enter_context(ThreadPoolExecutor(1))
        self.saving: Future[None] | None = None

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Prediction,
        batch: Batch,
        *_: Any,
        **__: Any,
    ) -> None:
        self.progress = batch.progress
        if self.active:
            self._finish_saving()
            self.saving = self.saver.submit(self.folder.batches.save, outputs)

    def _finish_saving(self) -> None:
        """A batch is saved while the next is scored. An error in saving is raised here."""
        saving, self.saving = self.saving, None
        if saving:
            saving.result()

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._finish_saving()
        if self.active and all_finished(self.progress) and trainer.is_global_zero:
            merged = self.folder.merge(self.data.utterances)
            self.folder.finish(merged, self.data.utterances, self._summary(merged))

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._release()

    def on_exception(self, trainer: Trainer, *_: Any) -> None:
        self._release()

    def _release(self) -> None:
        self.held.close()
        if self.active:
            self.data.done = ()

    def _summary(self, merged: Prediction) -> Summary:
        seconds = time.monotonic() - self.started
        metrics = evaluate(merged.scores)
        counts = merged.scores["utterance"].value_counts().to_pylist()
        segments = {entry["values"]: entry["counts"] for entry in counts}
        new_segments = sum(segments[name] for name in segments.keys() - self.resumed)
        published = self.data.corpus == "cmu_kids"
        return Summary(
            format=RUN_FORMAT,
            version=version("lsf"),
            corpus=self.data.corpus,
            totals=self._totals(merged),
            known_totals=KNOWN_TOTALS if published else None,
            paper=PAPER_AUROCS if published else None,
            one_class_phones=metrics["score"].one_class_phones,
            metrics=metrics,
            score=self.model.flow.best_metric,
            flow=self.model.flow.identity,
            precision=self.model.flow.precision,
            times=self.model.method.times,
            passes=self.model.method.passes(list(segments.values()), merged.coordinates),
            seconds=round(seconds, 2),
            segments_per_second=round(new_segments / seconds, 2),
        )

    def _totals(self, merged: Prediction) -> Totals:
        labels = numbers(merged.scores, "label")
        return Totals(
            utterances=len(self.data.utterances),
            speakers=len({utterance.voice for utterance in self.data.utterances}),
            utterances_scored=len(merged.seconds),
            skipped=len(merged.skipped),
            phones=len(labels),
            errors=int((labels == 1).sum()),
            unlabelled=int(np.isnan(labels).sum()),
            audio_seconds=round(sum(merged.seconds.values()), 2),
        )
