"""A comparison as tables and as JSON."""

from lsf.evaluation.comparison import ComparedMetric, Comparison, Estimate
from lsf.report.grids import Grid

FIGURE_TITLES = {
    "auroc_macro": "macro AUROC",
    "auroc_pooled": "pooled AUROC",
    "auroc_within": "within a recording",
    "aupr": "AUPR",
    "fpr95": "FPR at 95% recall",
}


def flattened(row: ComparedMetric) -> dict[str, object]:
    """As `lsf compare --json` gives it."""
    flat: dict[str, object] = {"source": row.source, "metric": row.metric}
    if row.against:
        flat |= {"against": row.against, "spearman": row.spearman}
    for name, estimate in _estimates(row).items():
        flat |= {name: estimate.value, f"{name}_interval": estimate.interval}
    return flat


def figures_table(comparison: Comparison) -> Grid:
    rows = [
        [row.metric, row.source, *(_cell(row.figures[name], ".3f") for name in FIGURE_TITLES)]
        for row in _by_metric(comparison)
    ]
    return Grid(["metric", "source", *FIGURE_TITLES.values()], rows)


def differences_table(comparison: Comparison) -> Grid:
    rows = [
        [row.metric, row.source, row.against, _cell(Estimate(row.spearman, None), ".3f")]
        + [_cell(row.differences[name], "+.3f") for name in FIGURE_TITLES]
        for row in _by_metric(comparison)
        if row.against
    ]
    titles = [f"Δ {title}" for title in FIGURE_TITLES.values()]
    return Grid(["metric", "source", "against", "Spearman", *titles], rows)


def numeric_comparison(comparison: Comparison) -> Grid:
    names = list(dict.fromkeys(name for row in comparison.rows for name in _estimates(row)))
    rows = []
    for row in _by_metric(comparison):
        cells: list[object] = [row.metric, row.source, row.against, row.spearman]
        for name in names:
            value, interval = _estimates(row).get(name, (None, None))
            cells += [value, *(interval or (None, None))]
        rows.append(cells)
    columns = [f"{name}{end}" for name in names for end in ("", "_low", "_high")]
    return Grid(["metric", "source", "against", "spearman", *columns], rows)


def _estimates(row: ComparedMetric) -> dict[str, Estimate]:
    differences = row.differences.items()
    return row.figures | {f"difference_{name.removeprefix('auroc_')}": e for name, e in differences}


def _by_metric(comparison: Comparison) -> list[ComparedMetric]:
    order = [row.metric for row in comparison.rows]
    return sorted(comparison.rows, key=lambda row: order.index(row.metric))


def _cell(estimate: Estimate, form: str) -> str:
    if estimate.value is None:
        return "-"
    if estimate.interval is None:
        return f"{estimate.value:{form}}"
    low, high = estimate.interval
    return f"{estimate.value:{form}} [{low:{form}}, {high:{form}}]"
