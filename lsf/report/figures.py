"""A run's figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lsf.evaluation.accuracy import Accuracy
from lsf.evaluation.auroc import auroc, roc_curve, score_interval
from lsf.evaluation.columns import numbers
from lsf.evaluation.curves import by_class, signal_names
from lsf.runs.folder import RunFolder

COLOURS = {"correct": "#2166ac", "mispronounced": "#d6402b", "unlabelled": "#666666"}
MOST_BARS = 60
FLOW_TIME = "flow time (0 is noise, 1 is data)"


class Signal(NamedTuple):
    name: str
    times: list[float]  # at which it was read
    given: np.ndarray  # (segments, steps), with the text
    relative: np.ndarray  # less the same without it


def run_figures(run: RunFolder, metrics: Sequence[str] = ()) -> dict[str, Figure]:
    """By title. The first of `metrics` is drawn for each phone."""
    summary = run.summary()
    summary.check_metrics(metrics)
    shown = {name: summary.metrics[name] for name in metrics or summary.headline}
    first = next(iter(shown))
    scores = run.table()
    labels = numbers(scores, "label")
    signals = _signals(run)
    figures = {}
    if shown[first].auroc_pooled is not None:
        figures["ROC curves"] = roc_figure(scores, shown)
        figures["AUROC over flow time"] = time_figure(signals, labels)
    if shown[first].auroc_macro is not None:
        figures["AUROC per phone"] = phones_figure(first, shown[first])
    return figures | {"Signals over flow time": signals_figure(signals, labels)}


def save_pdf(figure: Figure, path: Path) -> None:
    """With TrueType fonts, since publishers refuse Type 3, and the same bytes each time."""
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(path, metadata={"CreationDate": None})


def roc_figure(scores: pa.Table, metrics: Mapping[str, Accuracy]) -> Figure:
    figure, ((plot,),) = _figure(6, 4.2)
    labels = numbers(scores, "label")
    for name, accuracy in metrics.items():
        if accuracy.auroc_pooled is not None:
            curve = roc_curve(numbers(scores, name), labels)
            plot.plot(*curve, label=f"{name} {accuracy.auroc_pooled:.3f}")
    plot.plot([0, 1], [0, 1], ":", color="#999999", linewidth=0.8)
    plot.set(xlabel="correct segments flagged", ylabel="mispronounced segments flagged")
    plot.legend(frameon=False, loc="lower right")
    return figure


def phones_figure(metric: str, accuracy: Accuracy) -> Figure:
    figure, ((plot,),) = _figure(12, 3.2)
    usable = [(phone, area) for phone, area in accuracy.phones.items() if area.auroc is not None]
    commonest = sorted(usable, key=lambda pair: -pair[1].mispronounced)[:MOST_BARS]
    shown = sorted(commonest, key=lambda pair: -(pair[1].auroc or 0))
    areas = np.array([area.auroc for _, area in shown])
    bounds = [score_interval(a.auroc or 0, a.mispronounced, a.correct) for _, a in shown]
    whiskers = np.abs(np.transpose(bounds) - areas)
    plot.errorbar(range(len(shown)), areas, whiskers, fmt="o", color=COLOURS["correct"])
    ticks = [f"{phone} ({area.mispronounced})" for phone, area in shown]
    plot.set_xticks(range(len(shown)), ticks, rotation=90, parse_math=False)
    plot.set(ylabel=f"AUROC of {metric}", xlabel="phone (mispronounced count)")
    plot.set_ylim(min(0.45, min(areas) - 0.05), 1.02)
    _chance(plot)
    return figure


def signals_figure(signals: Sequence[Signal], labels: np.ndarray) -> Figure:
    figure, axes = _figure(12, 5, columns=len(signals), rows=2)
    for (above, below), signal in zip(axes.T, signals):
        _bands(above, signal.name, signal.times, signal.given, labels)
        _bands(below, f"{signal.name}, text − null", signal.times, signal.relative, labels)
    figure.supxlabel(f"{FLOW_TIME}; bands are ± one standard deviation", fontsize="medium")
    axes[0, 0].legend(frameon=False)
    return figure


def time_figure(signals: Sequence[Signal], labels: np.ndarray) -> Figure:
    figure, ((plot,),) = _figure(6, 4.2)
    for signal in signals:
        areas = [auroc(step[labels == 1], step[labels == 0]) for step in signal.relative.T]
        plot.plot(signal.times, areas, ".-", label=signal.name, clip_on=False)
    plot.set(xlabel=FLOW_TIME, ylabel="pooled AUROC of text − null", xlim=(0, 1), ylim=(0, 1))
    plot.legend(frameon=False)
    _chance(plot)
    return figure


def cost_figure(
    passes: Sequence[int], areas: Mapping[str, Sequence[float | None]], labels: Sequence[str]
) -> Figure:
    figure, ((plot,),) = _figure(8, 5)
    order = np.argsort(passes)
    for name, values in areas.items():
        plot.semilogx(np.array(passes)[order], np.array(values, float)[order], "o-", label=name)
    along_axis = plot.get_xaxis_transform()
    for cost, label in zip(passes, labels):
        plot.text(cost, 0.01, label, rotation=90, size=7, transform=along_axis, parse_math=False)
    plot.set(xlabel="passes through the flow", ylabel="macro AUROC")
    figure.legend(frameon=False, loc="outside upper center", ncols=min(len(areas), 5))
    return figure


def _signals(run: RunFolder) -> list[Signal]:
    table = run.table("signals")
    found = []
    for name in signal_names(table):
        if not name.endswith("_null"):
            given = numbers(table, name)
            relative = given - numbers(table, f"{name}_null")
            found.append(Signal(name, run.signal_times(name), given, relative))
    return found


def _bands(
    plot: Axes, title: str, times: Sequence[float], values: np.ndarray, labels: np.ndarray
) -> None:
    for kind, rows in by_class(labels).items():
        mean = values[rows].mean(0)
        spread = values[rows].std(0)
        plot.plot(times, mean, ".-", color=COLOURS[kind], label=kind, clip_on=False)
        plot.fill_between(times, mean - spread, mean + spread, color=COLOURS[kind], alpha=0.12)
    plot.set(title=title, xlim=(0, 1))


def _figure(
    width: float, height: float, columns: int = 1, rows: int = 1
) -> tuple[Figure, np.ndarray]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False)
    for plot in axes.flat:
        plot.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _chance(plot: Axes) -> None:
    plot.axhline(0.5, color="#999999", linewidth=0.8, linestyle=":")
