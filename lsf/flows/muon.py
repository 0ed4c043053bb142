"""Muon in fp32. PyTorch's own orthogonalises in bf16, which most CPUs only emulate."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalise(matrix: Tensor) -> Tensor:
    """Five quintic Newton-Schulz steps, which bring every singular value near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, momentum: float = 0.95) -> None:
        super().__init__(matrices, {"lr": lr, "momentum": momentum})

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        if closure:
            closure()
        with torch.no_grad():
            for group in self.param_groups:
                for matrix in group["params"]:
                    average = self.state[matrix].setdefault("average", torch.zeros_like(matrix))
                    average.lerp_(matrix.grad, 1 - group["momentum"])
                    update = orthogonalise(matrix.grad.lerp(average, group["momentum"]))
                    matrix.sub_(update, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)  # AdamW's step size
