"""The `lsf` command. Each subcommand imports what it needs, so that others start quickly."""

import logging
import sys
from argparse import REMAINDER, ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from importlib.metadata import version

COMMANDS = {
    "score": "score each phone of one recording",
    "serve": "keep a model warm, for programs and for a page that records",
    "predict": "score a corpus and print the AUROC table",
    "compare": "compare metrics, runs and score files on their common segments",
    "report": "write a run's HTML report",
    "export": "write a run's scores as CSV or TextGrids, or its table as CSV or LaTeX",
    "sweep": "run a wandb sweep file's grid without a server",
    "fit": "train a flow",
}


def main() -> None:
    listing = "\n".join(f"  {name:9}{purpose}" for name, purpose in COMMANDS.items())
    parser = ArgumentParser(
        prog="lsf",
        description="Find where speech departs from its text, by running a flow backwards.",
        epilog=f"commands:\n{listing}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("lsf"))
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    parser.add_argument("options", nargs=REMAINDER, metavar="...", help="see lsf COMMAND --help")
    arguments = parser.parse_args()
    # For IPA on a terminal without it.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    log = logging.getLogger("lsf")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False

    from datamodules.records import InputError

    try:
        import_module(f"lsf.commands.{arguments.command}").main(arguments.options)
    except (InputError, OSError) as error:
        sys.exit(f"lsf {arguments.command}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
