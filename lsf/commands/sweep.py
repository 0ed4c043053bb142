"""`lsf sweep`: a wandb sweep file's grid, one `lsf predict` for each point, with no server."""

import hashlib
import re
import signal
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from datamodules.files import read_text
from datamodules.records import InputError
from lsf.presets import locate

Point = dict[str, Any]


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(
        "lsf sweep", allow_abbrev=False, description="Run a grid. Other options go to `lsf predict`."
    )
    parser.add_argument("file", help="a wandb sweep file, such as sweeps/probes.yaml")
    parser.add_argument("--out", type=Path, help="the sweep's folder; by default, under runs/")
    options, extra = parser.parse_known_args(arguments)
    path = Path(locate(options.file))
    base, points, metric = read_sweep(path)
    out = options.out or Path("runs", f"{path.stem}-{hashlib.sha256(repr((base, extra)).encode()).hexdigest()[:8]}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))

    folders = []
    for i, point in enumerate(points, 1):
        folders.append(out / re.sub(r"[^\w=,.-]", "_", label(point)))
        print(f"[{i}/{len(points)}] {label(point)}", flush=True)
        swept = [f"--{name}={'null' if value is None else value}" for name, value in point.items()]
        command = [sys.executable, "-m", "lsf", "predict", *base, *extra, *swept, f"--out={folders[-1]}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as trial:
            try:
                code = trial.wait()
            finally:
                trial.terminate()
        if code:
            raise InputError(f"{label(point)} failed; the same command resumes the sweep")
    conclude(out, points, folders, metric)


def read_sweep(path: Path) -> tuple[list[str], list[Point], str]:
    """The options that all trials share, the grid, and the metric."""
    try:
        sweep = yaml.safe_load(read_text(path))
        axes = {
            name: axis["values"] if "values" in axis else [axis["value"]] for name, axis in sweep["parameters"].items()
        }
        points = [dict(zip(axes, values)) for values in product(*axes.values())]
        command = [str(word) for word in sweep.get("command", ["predict"])]
        base = [word for word in command[command.index("predict") + 1 :] if not word.startswith("${")]
        metric = sweep.get("metric", {}).get("name", "score").partition("/")[0]
        if sweep.get("method", "grid") != "grid" or not (axes and points):
            raise ValueError("the method must be grid")
    except InputError:
        raise
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{path}: needs a grid of `parameters` with `values`, run by `lsf predict` ({error})"
        ) from error
    return base, points, metric


def label(point: Point) -> str:
    return ",".join(f"{name.removeprefix('model.')}={value}" for name, value in point.items())


def conclude(out: Path, points: Sequence[Point], folders: Sequence[Path], metric: str) -> None:
    from datamodules.tables import write_table
    from lsf.evaluation.run_folder import RunFolder
    from lsf.evaluation.summary import print_table
    from lsf.report.figures import cost_figure

    summaries = [RunFolder(folder).summary() for folder in folders]
    names = list(dict.fromkeys([metric, "ll_rel", "disp_rel", "cos_rel", "score"]))
    areas = {name: [s["metrics"].get(name, {}).get("auroc_macro") for s in summaries] for name in names}
    header = [*points[0], "passes", "seconds", *names]
    rows = [
        [*point.values(), summary["passes"], summary["seconds"], *found]
        for point, summary, found in zip(points, summaries, zip(*areas.values()))
    ]
    write_table(out / "sweep.csv", header, rows)
    cost_figure([s["passes"] for s in summaries], areas, list(map(label, points))).savefig(out / "sweep.png", dpi=130)
    print_table(
        header, [["-" if c is None else str(round(c, 3) if isinstance(c, float) else c) for c in r] for r in rows]
    )
    print(f"Macro AUROC against cost. Wrote {out / 'sweep.csv'} and {out / 'sweep.png'}")
