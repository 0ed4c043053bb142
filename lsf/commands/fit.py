"""`lsf fit`: train a phone-conditioned flow, then calibrate it on held-out speakers."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from lightning.pytorch.cli import LightningArgumentParser

from datamodules.corpora import read_corpus
from datamodules.module import SpeechDataModule
from datamodules.records import InputError, Recording, Skipped
from lsf.calibration import Calibration
from lsf.commands.lightning import Command
from lsf.evaluation.auroc import evaluate
from lsf.flows.frames import is_clean
from lsf.flows.frontends import EncoderFrontEnd
from lsf.flows.phone_flow import PhoneFlow
from lsf.flows.training import FlowMatching
from lsf.method import Method
from lsf.scorer import Scorer, Scores

log = logging.getLogger(__name__)


class Fit(Command):
    """Train a flow on three speakers in four, and calibrate it on the fourth."""

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--out", type=Path, default=Path("runs/flow"), help="A new folder for the flow.")
        parser.add_argument("--native", type=Path | None, default=None, help="A folder corpus of correct speech.")
        parser.add_argument("--steps", type=int, default=2500, help="Training steps.")
        parser.set_defaults({"data.split": "train"})

    def before_instantiate_classes(self) -> None:
        super().before_instantiate_classes()
        if (self.config.out / "weights.safetensors").exists():
            raise InputError(f"{self.config.out} already holds a flow; choose another --out")
        self.config.out.mkdir(parents=True, exist_ok=True)
        trainer = self.config.trainer
        self.config.steps = trainer.max_steps if trainer.max_steps > 0 else self.config.steps
        trainer.limit_train_batches, trainer.max_epochs, trainer.max_steps = self.config.steps, 1, -1


def main(arguments: Sequence[str]) -> None:
    cli = Fit("fit", FlowMatching, arguments, devices=1)
    model, data, out = cli.model, cli.datamodule, cli.config.out
    assert isinstance(model, FlowMatching) and isinstance(data, SpeechDataModule)
    if cli.trainer.world_size > 1:
        raise InputError("flows are small and train on one device")
    native = read_corpus("folder", cli.config.native) if cli.config.native else []
    model.to(cli.trainer.strategy.root_device)
    model.read(_readable(chain(data.stream(data.select("fit")), data.stream(native))))
    cli.trainer.fit(model)
    model.flow.save(out)
    (out / "config.yaml").write_text(cli.parser.dump(cli.config))
    calibrate(out, _readable(data.stream(data.select("validation"))))
    log.info(f"Wrote {out}; use it with --model.flow {out}")


def calibrate(folder: Path, recordings: Iterable[Recording]) -> None:
    """Store a calibration with the flow, if the recordings hold both correct and mispronounced phones."""
    flow = PhoneFlow.load(folder)
    if isinstance(flow.front_end, EncoderFrontEnd):
        flow.front_end.keep_on_disk = True
    scorer = Scorer(flow, Method(steps=1, probes=0))
    results = [s for recording in recordings for s in scorer([recording]) if isinstance(s, Scores)]
    rows = [(s, x) for r in results for s, x in zip(r.segments, r.metrics["score"]) if s.label is not None]
    scores, labels = np.array([x for _, x in rows]), np.array([s.label for s, _ in rows])
    if len(set(labels)) < 2:
        log.warning("The validation speakers lack labels of both kinds, so the flow cannot serve `lsf score`.")
        return
    grades = np.array([100 * (1 - label) if s.rating is None else 50 * s.rating for (s, _), label in zip(rows, labels)])
    flow.calibration = Calibration.fit(scores, grades, np.array([is_clean(s.label, s.rating) for s, _ in rows]))
    flow.save_description(folder)
    result = evaluate(scores, labels, np.array([s.phone for s, _ in rows]))
    log.info(f"Validation AUROC of the score: macro {result['auroc_macro']}, pooled {result['auroc_pooled']}")


def _readable(items: Iterable[Recording | Skipped]) -> Iterator[Recording]:
    for item in items:
        if isinstance(item, Skipped):
            log.warning(f"Skipped {item.utterance}: {item.reason}")
        else:
            yield item
