"""`lsf sweep`: a wandb sweep file's grid, one `lsf predict` for each point, with no server."""

import hashlib
import os
import re
import signal
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import yaml

from datamodules.files import read_text
from datamodules.outputs import check_replaceable, publishing
from datamodules.records import InputError
from lsf.commands.presets import locate

Point = dict[str, object]
AGENT_MACRO = r"\$\{\w+\}"  # such as ${args}
SWEPT_METRICS = ("ll_rel", "disp_rel", "cos_rel", "score")


class Sweep(NamedTuple):
    shared_options: list[str]
    points: list[Point]
    metric: str


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(
        "lsf sweep",
        allow_abbrev=False,
        description="Run a grid. Other options go to `lsf predict`.",
    )
    parser.add_argument("file", help="a wandb sweep file, such as sweeps/probes.yaml")
    parser.add_argument("--out", type=Path, help="the sweep's folder; by default, under runs/")
    options, extra = parser.parse_known_args(arguments)
    path = Path(locate(options.file))
    sweep = read_sweep(path)
    digest = hashlib.sha256(repr((sweep.shared_options, extra)).encode()).hexdigest()
    out = options.out or Path("runs", f"{path.stem}-{digest[:8]}")
    for name in ("sweep.csv", "sweep.png"):
        check_replaceable(out / name)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))

    folders = [out / re.sub(r"[^\w=,.-]", "_", label(point)) for point in sweep.points]
    for i, (point, folder) in enumerate(zip(sweep.points, folders), 1):
        print(f"[{i}/{len(folders)}] {label(point)}", flush=True)
        run_trial([*sweep.shared_options, *extra], point, folder)
    conclude(out, sweep, folders)


def read_sweep(path: Path) -> Sweep:
    text = read_text(path)
    try:
        content = yaml.safe_load(text)
        axes = {
            name: axis["values"] if "values" in axis else [axis["value"]]
            for name, axis in content["parameters"].items()
        }
        points = [dict(zip(axes, values)) for values in product(*axes.values())]
        if content.get("method", "grid") != "grid" or not (axes and points):
            raise ValueError("the method must be grid")
        command = [str(word) for word in content.get("command", ["predict"])]
        options = command[command.index("predict") + 1 :]
        metric = content.get("metric", {}).get("name", "score").partition("/")[0]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{path}: needs a grid of `parameters` with `values`, run by `lsf predict` ({error})"
        ) from error
    kept = [word for word in options if not re.fullmatch(AGENT_MACRO, word)]
    return Sweep([re.sub(r"\$\{envvar:(\w+)\}", _variable, word) for word in kept], points, metric)


def _variable(macro: re.Match[str]) -> str:
    if macro[1] not in os.environ:
        raise InputError(f"the sweep's command uses {macro[0]}, but {macro[1]} is not set")
    return os.environ[macro[1]]


def label(point: Point) -> str:
    return ",".join(f"{name.removeprefix('model.')}={value}" for name, value in point.items())


def run_trial(options: Sequence[str], point: Point, folder: Path) -> None:
    swept = [f"--{name}={'null' if value is None else value}" for name, value in point.items()]
    command = [sys.executable, "-m", "lsf", "predict", *options, *swept, f"--out={folder}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as trial:
        try:
            code = trial.wait()
        finally:
            trial.terminate()
    if code:
        raise InputError(f"{label(point)} failed; the same command resumes the sweep")


def conclude(out: Path, sweep: Sweep, folders: Sequence[Path]) -> None:
    from datamodules.tables import write_table
    from lsf.report.figures import cost_figure
    from lsf.report.grids import Grid
    from lsf.runs.folder import RunFolder

    summaries = [RunFolder(folder).summary() for folder in folders]
    plugged_in = [name for summary in summaries for name in summary.plugged_in]
    areas = {
        name: [s.metrics[name].auroc_macro if name in s.metrics else None for s in summaries]
        for name in (sweep.metric, *SWEPT_METRICS, *plugged_in)
    }
    header = [*sweep.points[0], "passes", "seconds", *areas]
    rows = [
        [*point.values(), summary.passes, summary.seconds, *found]
        for point, summary, found in zip(sweep.points, summaries, zip(*areas.values()))
    ]
    figure = cost_figure([s.passes for s in summaries], areas, list(map(label, sweep.points)))
    with publishing() as draft:
        write_table(draft(out / "sweep.csv"), header, rows)
        figure.savefig(draft(out / "sweep.png"), dpi=130)
    Grid(header, [list(map(_shown, row)) for row in rows]).print()
    print(f"Macro AUROC against cost. Wrote {out / 'sweep.csv'} and {out / 'sweep.png'}")


def _shown(cell: object) -> object:
    if cell is None:
        return "-"
    return round(cell, 3) if isinstance(cell, float) else cell
