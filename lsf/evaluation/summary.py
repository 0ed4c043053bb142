"""A run's summary, and its table in the form of the paper's Table 1."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from datamodules.corpora.cmu_kids import KNOWN_TOTALS
from datamodules.records import Utterance
from lsf.evaluation.rows import Prediction, numbers

PAPER = {"ll": 0.641, "prior": 0.545, "rad": 0.578, "disp": 0.525, "cos": 0.516}
PAPER |= {"ll_rel": 0.668, "prior_rel": 0.596, "rad_rel": 0.391, "disp_rel": 0.701, "cos_rel": 0.738}
PAPER |= {"gop_gmm": 0.723, "gop_ctc_sf": 0.915}
ORDER = ("ll", "prior", "rad", "disp", "cos")


def summarise(
    merged: Prediction, utterances: Sequence[Utterance], corpus: str, metrics: dict[str, Any]
) -> dict[str, Any]:
    labels = numbers(merged.rows, "label")
    totals = {
        "utterances": len(utterances),
        "speakers": len({utterance.voice for utterance in utterances}),
        "utterances_scored": len(merged.seconds),
        "skipped": len(merged.skipped),
        "phones": len(labels),
        "errors": int((labels == 1).sum()),
        "unlabelled": int(np.isnan(labels).sum()),
        "audio_seconds": round(sum(merged.seconds.values()), 2),
    }
    one_class = [phone for phone, entry in metrics["score"]["phones"].items() if entry["auroc"] is None]
    published = {"known_totals": KNOWN_TOTALS, "paper": PAPER} if corpus == "cmu_kids" else {}
    return {"corpus": corpus, "totals": totals, **published, "one_class_phones": one_class, "metrics": metrics}


def table_one(summary: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The header and rows: absolute measures on the left, relative ones on the right."""
    metrics, paper = summary["metrics"], summary.get("paper")

    def cells(name: str | None) -> list[str]:
        entry = metrics.get(name, {})
        found = [
            f"{entry[key]:.3f} ±{entry[f'{key}_ci95']:.3f}" if entry.get(key) is not None else "-"
            for key in ("auroc_macro", "auroc_pooled")
        ]
        return [*found, str(paper.get(name, "-"))] if paper else found

    names = sorted((n for n in metrics if not n.endswith("_rel")), key=lambda n: (*ORDER, n).index(n))
    rows = [
        [n, *cells(n), *cells(f"{n}_rel")] if f"{n}_rel" in metrics else [n, *cells(None), *cells(n)] for n in names
    ]
    kinds = ["macro", "pooled", "paper"] if paper else ["macro", "pooled"]
    return ["AUROC", *(f"{side} {kind}" for side in ("absolute", "relative") for kind in kinds)], rows


def describe_totals(summary: Mapping[str, Any]) -> str:
    known = summary.get("known_totals", {})
    return ", ".join(
        f"{count:,} {name.replace('_', ' ')}" + (f" (known: {known[name]:,})" if known.get(name) else "")
        for name, count in summary["totals"].items()
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=250).print(table)


def print_summary(summary: Mapping[str, Any]) -> None:
    if summary["metrics"]["score"]["auroc_pooled"] is None:
        print("No AUROC: it needs segments labelled correct and segments labelled mispronounced.")
    else:
        print_table(*table_one(summary))
        print(f"± is the Hanley-McNeil 95% interval. `score` is {summary['score']}.")
        if left_out := summary["one_class_phones"]:
            more = f" and {len(left_out) - 39} more" if left_out[39:] else ""
            print(f"Left out of the macro mean for lack of one class: {', '.join(left_out[:39])}{more}")
    print(describe_totals(summary))
