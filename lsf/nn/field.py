"""A frozen DiT as a vector field."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lsf.nn.dit import Attend, DiT
from lsf.nn.layout import Layout


class PackedField:
    """The field on packed rows. All that does not depend on the state is computed once."""

    def __init__(self, dit: DiT, context: Tensor, text: Tensor, lengths: Sequence[int]) -> None:
        self.dit = dit
        self.layout = Layout(lengths, dit.shape, context.device)
        self.condition = dit.condition_in(torch.cat([context, text], -1))

    def __call__(self, x: Tensor, t: float, attend: Attend | None = None) -> Tensor:
        return self.dit(x, self.condition, self.dit.frozen_modulation(t), self.layout, attend)
