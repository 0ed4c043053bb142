"""The user's own metrics."""

import re
from collections.abc import Sequence

from datamodules.plugins import import_plugin
from datamodules.records import InputError
from lsf.core.metrics import Metric

RESERVED = r"(ll|prior|rad|disp|cos|rdd|alpha|beta|denoise|score)(_window)?|.*_rel"


def load_metrics(metrics: Sequence[str | Metric]) -> list[Metric]:
    """Functions, or their import paths. Each one's name becomes its column's."""
    functions = [import_plugin(metric) if isinstance(metric, str) else metric for metric in metrics]
    names = [getattr(function, "__name__", "") for function in functions]
    for given, function, name in zip(metrics, functions, names):
        if not callable(function) or not name.isidentifier():
            raise InputError(f"the metric {given!r} must be a function with a name")
        if re.fullmatch(RESERVED, name) or names.count(name) > 1:
            raise InputError(f"the name {name!r} is taken by another metric; rename the function")
    return functions
