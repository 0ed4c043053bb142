"""A run's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lsf.evaluation.auroc import auroc, roc_curve
from lsf.evaluation.curves import by_class, step_times
from lsf.evaluation.rows import numbers

COLOURS = {"correct": "#2166ac", "mispronounced": "#d6402b", "unlabelled": "#666666"}
HEADLINE = ("score", "rival", "denoise", "cos_rel", "disp_rel", "ll_rel", "ll", "gop_gmm", "gop_ctc_sf")
MOST_BARS = 60


def _figure(width: float, height: float, columns: int = 1, rows: int = 1) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False)
    for plot in axes.flat:
        plot.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _chance(plot: Axes) -> None:
    plot.axhline(0.5, color="#999999", linewidth=0.8, linestyle=":")


def roc_figure(scores: pa.Table, metrics: Mapping[str, Any]) -> Figure:
    figure, ((plot,),) = _figure(6, 4.2)
    labels = numbers(scores, "label")
    for name in (name for name in HEADLINE if metrics.get(name, {}).get("auroc_pooled") is not None):
        plot.plot(*roc_curve(numbers(scores, name), labels), label=f"{name} {metrics[name]['auroc_pooled']:.3f}")
    plot.plot([0, 1], [0, 1], ":", color="#999999", linewidth=0.8)
    plot.set(xlabel="correct segments flagged", ylabel="mispronounced segments flagged")
    plot.legend(frameon=False, loc="lower right")
    return figure


def phones_figure(per_phone: Mapping[str, Any]) -> Figure:
    figure, ((plot,),) = _figure(12, 3.2)
    usable = sorted(
        (p for p in per_phone if per_phone[p]["auroc"] is not None), key=lambda p: -per_phone[p]["mispronounced"]
    )
    shown = sorted(usable[:MOST_BARS], key=lambda p: -per_phone[p]["auroc"])
    areas, halves = ([per_phone[p][key] for p in shown] for key in ("auroc", "ci95"))
    plot.errorbar(range(len(shown)), areas, halves, fmt="o", color=COLOURS["correct"])
    plot.set_xticks(range(len(shown)), [f"{p} ({per_phone[p]['mispronounced']})" for p in shown], rotation=90)
    plot.set(ylabel="AUROC of score", xlabel="phone (mispronounced count)", ylim=(min(0.45, min(areas) - 0.05), 1.02))
    _chance(plot)
    return figure


def _signals(table: pa.Table) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each signal with the text, and its difference from the null condition."""
    given = {name: numbers(table, name) for name in table.column_names if f"{name}_null" in table.column_names}
    return {name: (values, values - numbers(table, f"{name}_null")) for name, values in given.items()}


def signals_figure(signals: pa.Table, labels: np.ndarray, times: Sequence[float]) -> Figure:
    found = _signals(signals)
    figure, axes = _figure(12, 5, len(found), 2)
    for column, (name, pair) in zip(axes.T, found.items()):
        for plot, values, title in zip(column, pair, (name, f"{name}, text − null")):
            for kind, rows in by_class(labels).items():
                mean, spread = values[rows].mean(0), values[rows].std(0)
                plot.plot(step_times(times), mean, ".-", color=COLOURS[kind], label=kind)
                plot.fill_between(step_times(times), mean - spread, mean + spread, color=COLOURS[kind], alpha=0.12)
            plot.set(title=title, xlim=(0, 1))
    figure.supxlabel("flow time (0 is noise, 1 is data); bands are ± one standard deviation", fontsize="medium")
    axes[0, 0].legend(frameon=False)
    return figure


def time_figure(signals: pa.Table, labels: np.ndarray, times: Sequence[float]) -> Figure:
    figure, ((plot,),) = _figure(6, 4.2)
    for name, (_, relative) in _signals(signals).items():
        areas = [auroc(step[labels == 1], step[labels == 0]) for step in relative.T]
        plot.plot(step_times(times), areas, ".-", label=name)
    plot.set(xlabel="flow time (0 is noise, 1 is data)", ylabel="pooled AUROC of text − null", xlim=(0, 1), ylim=(0, 1))
    plot.legend(frameon=False)
    _chance(plot)
    return figure


def cost_figure(passes: Sequence[int], areas: Mapping[str, Sequence[float | None]], labels: Sequence[str]) -> Figure:
    figure, ((plot,),) = _figure(8, 5)
    order = np.argsort(passes)
    for name, values in areas.items():
        plot.semilogx(np.array(passes)[order], np.array(values, float)[order], "o-", label=name)
    for cost, label in zip(passes, labels):
        plot.text(cost, 0.01, label, rotation=90, fontsize=7, transform=plot.get_xaxis_transform(), parse_math=False)
    plot.set(xlabel="passes through the flow", ylabel="macro AUROC")
    figure.legend(frameon=False, loc="outside upper center", ncols=len(areas))
    return figure


def run_figures(summary: Mapping[str, Any], scores: pa.Table, signals: pa.Table) -> dict[str, Figure]:
    """By title. Without both classes there is only the signals' figure."""
    labels, metrics, times = numbers(scores, "label"), summary["metrics"], summary["times"]
    figures = {}
    if metrics["score"]["auroc_pooled"] is not None:
        figures["ROC curves"] = roc_figure(scores, metrics)
        figures["AUROC over flow time"] = time_figure(signals, labels, times)
    if metrics["score"]["auroc_macro"] is not None:
        figures["AUROC per phone"] = phones_figure(metrics["score"]["phones"])
    return figures | {"Signals over flow time": signals_figure(signals, labels, times)}
