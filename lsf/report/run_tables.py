"""A run's accuracy in the form of the paper's Table 1."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from lsf.evaluation.accuracy import FIGURES, Accuracy
from lsf.report.grids import Grid
from lsf.runs.summary import Summary

PAPER_ORDER = ("ll", "prior", "rad", "disp", "cos")
PAPER_NOTE = (
    "The paper's figures are macro AUROCs. Unlike its text, its authors' scripts take only"
    " utterances under 6 s, and widen a short phone's mask to the utterance's mean phone length."
    " configs/authors_scripts.yaml does the same."
)
MOST_NAMED = 39


def table_one(metrics: Mapping[str, Accuracy], paper: Mapping[str, float] | None = None) -> Grid:
    """Absolute measures on the left, and relative ones, as all the others are, on the right."""

    def cells(name: str) -> list[str]:
        found = ["-", "-"]
        if accuracy := metrics.get(name):
            found = [
                _with_interval(accuracy.auroc_macro, accuracy.auroc_macro_ci95),
                _with_interval(accuracy.auroc_pooled, accuracy.auroc_pooled_ci95),
            ]
        return [*found, str(paper.get(name, "-"))] if paper else found

    known = [*metrics, *(paper or ())]
    stems = dict.fromkeys(name.removesuffix("_rel") for name in known)
    rows = []
    for stem in sorted(stems, key=lambda name: (*PAPER_ORDER, name).index(name)):
        if f"{stem}_rel" in known or stem in PAPER_ORDER:
            rows.append([stem, *cells(stem), *cells(f"{stem}_rel")])
        else:
            rows.append([stem, *cells(""), *cells(stem)])
    kinds = ["macro", "pooled", "paper"] if paper else ["macro", "pooled"]
    return Grid(
        ["AUROC", *(f"{s} {kind}" for s in ("absolute", "relative") for kind in kinds)], rows
    )


def chosen_table_one(summary: Summary, names: Sequence[str]) -> Grid:
    if not names:
        return table_one(summary.metrics, summary.paper)
    paper = summary.paper and {name: summary.paper[name] for name in names if name in summary.paper}
    return table_one({name: summary.metrics[name] for name in names}, paper)


def numeric_table(summary: Summary, names: Sequence[str]) -> Grid:
    fields = [*FIGURES, "auroc_macro_ci95", "auroc_pooled_ci95", "mispronounced", "correct"]
    paper = summary.paper or {}
    rows = [
        [name, *(getattr(summary.metrics[name], field) for field in fields), paper.get(name)]
        for name in names or summary.metrics
    ]
    return Grid(["metric", *fields, "paper"], rows)


def describe_totals(summary: Summary) -> str:
    known = summary.known_totals or {}
    phrases = []
    for name, count in asdict(summary.totals).items():
        published = f" (known: {known[name]:,})" if known.get(name) else ""
        phrases.append(f"{count:,} {name.replace('_', ' ')}{published}")
    return ", ".join(phrases)


def print_accuracy(
    metrics: Mapping[str, Accuracy], paper: Mapping[str, float] | None = None
) -> None:
    if "score" not in metrics or metrics["score"].auroc_pooled is None:
        print("No AUROC: it needs segments labelled correct and segments labelled mispronounced.")
        return
    table_one(metrics, paper).print()
    print("± is the Hanley-McNeil 95% interval.")
    if paper:
        print(PAPER_NOTE)
    if left_out := metrics["score"].one_class_phones:
        named = ", ".join(left_out[:MOST_NAMED])
        more = f" and {len(left_out) - MOST_NAMED} more" if len(left_out) > MOST_NAMED else ""
        print(f"Left out of the macro mean for lack of one class: {named}{more}")


def print_summary(summary: Summary) -> None:
    print_accuracy(summary.metrics, summary.paper)
    print(f"`score` is {summary.score}.")
    print(describe_totals(summary))


def _with_interval(area: float | None, half_width: float | None) -> str:
    return "-" if area is None else f"{area:.3f} ±{half_width:.3f}"
