"""AUROC per metric, as a torchmetrics Metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from lsf.evaluation.auroc import evaluate, members
from lsf.evaluation.rows import codes, metric_names, numbers


class PhoneAUROC(Metric):
    """Keeps raw scores and ranks them at the end; `BinaryAUROC`'s sigmoid would tie all scores near -150.

    Rank 0 feeds it the saved rows of every rank, so it never synchronises.
    """

    full_state_update = False
    rows: list[torch.Tensor]

    def __init__(self) -> None:
        super().__init__(sync_on_compute=False)
        self.add_state("rows", [], dist_reduce_fx="cat")
        self.names: Sequence[str] = ()
        self.phones: dict[str, int] = {}

    def update(self, table: pa.Table) -> None:
        self.names = metric_names(table)
        phone, names = codes(table, "phone")
        known = np.array([self.phones.setdefault(name, len(self.phones)) for name in names])
        columns = [known[phone], *(numbers(table, name) for name in ("label", *self.names))]
        self.rows.append(torch.from_numpy(np.stack(columns, 1)))

    def compute(self) -> dict[str, dict[str, Any]]:
        phone, labels, *columns = dim_zero_cat(self.rows).T.contiguous().numpy()
        groups = members(phone)
        named = {name: groups[code] for name, code in sorted(self.phones.items())}
        return {name: evaluate(scores, labels, named) for name, scores in zip(self.names, columns)}
