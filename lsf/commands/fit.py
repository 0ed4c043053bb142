"""`lsf fit`: train a phone-conditioned flow, then calibrate it on held-out speakers."""

import logging
from collections.abc import Sequence
from pathlib import Path

from lightning.pytorch.cli import LightningArgumentParser

from datamodules.outputs import check_replaceable, publishing
from datamodules.records import InputError
from lsf.commands.lightning import Command
from lsf.training.matching import FlowMatching

log = logging.getLogger(__name__)


class Fit(Command):
    """Train a flow on three speakers in four, and calibrate it on the fourth."""

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add("--out", type=Path, default=Path("runs/flow"), help="A new folder for the flow.")
        add("--native", type=Path | None, default=None, help="A corpus of correct speech.")
        add("--steps", type=int, default=2500, help="Training steps.")
        parser.link_arguments("native", "model.native")
        parser.link_arguments("steps", "model.steps")
        parser.set_defaults({"data.split": "train"})

    def before_instantiate_classes(self) -> None:
        out = self.config.out
        if (out / "weights.safetensors").exists():
            raise InputError(f"{out} already holds a flow; choose another --out")
        for name in ("flow.json", "config.yaml"):
            check_replaceable(out / name)
        if self.config.trainer.max_steps > 0:
            self.config.model.steps = self.config.trainer.max_steps


def main(arguments: Sequence[str]) -> None:
    cli = Fit("fit", FlowMatching, arguments, devices=1, max_epochs=1)
    out = cli.config.out
    assert isinstance(cli.model, FlowMatching)
    if cli.config.trainer.fast_dev_run:
        cli.trainer.fit(cli.model, datamodule=cli.datamodule)
        log.info("This was a trial run, so no flow was written.")
        return
    out.mkdir(parents=True, exist_ok=True)
    cli.trainer.fit(cli.model, datamodule=cli.datamodule)
    if cli.trainer.is_global_zero:
        cli.model.save(out)
        with publishing() as draft:
            draft(out / "config.yaml").write_text(cli.parser.dump(cli.config), "utf-8")
        log.info(f"Wrote {out}; use it with --model.flow {out}")
