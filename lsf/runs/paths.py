"""New metrics from the paths that a run has kept."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import torch

from lsf.core.metrics import Metric, apply_metric, with_relative
from lsf.core.parts import Parts
from lsf.core.trajectory import Trajectory
from lsf.runs.prediction import ROW_KEY


def measure_paths(
    batches: Iterable[pa.Table], times: Sequence[float], metrics: Sequence[Metric]
) -> pa.Table:
    """`utterance` and `index`, then each metric and its `_rel` form."""
    return pa.concat_tables(_measured(batch, times, metrics) for batch in batches)


def _measured(batch: pa.Table, times: Sequence[float], metrics: Sequence[Metric]) -> pa.Table:
    def values(column: str) -> dict[str, torch.Tensor]:
        trajectory = _trajectory(batch, column, times)
        return {metric.__name__: apply_metric(metric, trajectory) for metric in metrics}

    columns = with_relative(values("path"), values("path_null"))
    key = {name: batch[name] for name in ROW_KEY}
    return pa.table(key | {name: column.numpy() for name, column in columns.items()})


def _trajectory(batch: pa.Table, column: str, times: Sequence[float]) -> Trajectory:
    channels = batch["channels"][0].as_py()
    paths = [torch.tensor(cell.values.to_numpy()).view(len(times), -1) for cell in batch[column]]
    frames = torch.tensor([path.shape[1] // channels for path in paths])
    ends = frames.cumsum(0)
    spans = torch.stack([ends - frames, ends], 1)
    parts = Parts.from_spans(spans, torch.arange(len(paths)), channels)
    return Trajectory(parts, torch.tensor(times, dtype=torch.float64), torch.cat(paths, 1))
