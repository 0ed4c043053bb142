"""`lsf compare`: runs and score files side by side."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(
        "lsf compare", description="Compare scores on their common segments, each against the first."
    )
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help="a run folder, .gop file or CSV")
    parser.add_argument("--metrics", nargs="+", default=(), metavar="NAME", help="by default, all")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    options = parser.parse_args(arguments)

    from lsf.evaluation.comparison import compare
    from lsf.evaluation.summary import print_table

    result = compare(options.sources, options.metrics)
    if options.json:
        print(json.dumps(result, indent=1))
        return
    header = ["metric", "source", "macro AUROC", "pooled AUROC", "against", "Spearman", "Δ macro", "Δ pooled"]
    order = list(dict.fromkeys(row["metric"] for row in result["rows"]))
    rows = [
        [row["metric"], row["source"], cell(row, "auroc_macro"), cell(row, "auroc_pooled"), row.get("against", "")]
        + [cell(row, key) for key in ("spearman", "difference_macro", "difference_pooled")]
        for row in sorted(result["rows"], key=lambda row: order.index(row["metric"]))
    ]
    columns = len(header) if options.sources[1:] else 4
    print_table(header[:columns], [row[:columns] for row in rows])
    print(
        f"{result['segments']:,} common segments, {result['mispronounced']:,} mispronounced."
        f" Intervals are 95%, from a bootstrap over {result['speakers']} speakers."
    )


def cell(row: dict[str, Any], key: str) -> str:
    if row.get(key) is None:
        return ""
    form, interval = "+.3f" if key.startswith("difference") else ".3f", row.get(f"{key}_interval")
    return f"{row[key]:{form}}" + (f" [{interval[0]:{form}}, {interval[1]:{form}}]" if interval else "")
