"""Matrix products with frozen weights, on the fastest kernel for the device and precision."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
Kernel = Callable[[Tensor, Tensor | None], Tensor]  # from an input and a bias
DTYPES = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "int8": torch.float32,
}
WIDE = 512  # narrower networks spend their time outside the products, and gain nothing from them
CPU_FRAMES = 2048  # in one pass; larger passes are no faster


def fastest_precision(device: torch.device, width: int) -> Precision:
    """Of those that keep the results."""
    if width < WIDE:
        return "fp32"
    if device.type == "cuda":
        return "fp16"
    cpu = torch.cpu.get_capabilities()
    return "bf16" if cpu.get("avx512_bf16") or cpu.get("amx_bf16") else "fp32"


def _packed(weight: Tensor) -> Kernel:
    """oneDNN, with the weights reordered once."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 1024)
    dtype = weight.dtype
    return lambda x, bias: torch.ops.mkldnn._linear_pointwise(
        x.to(dtype), packed, bias, "none", [], ""
    )


def _quantised(weight: Tensor) -> Kernel:
    """Weights scaled per output and inputs per frame, so that no result depends on its batch."""
    levels = 63  # with 8-bit inputs, larger weights overflow AVX2's 16-bit sums
    scales = weight.abs().amax(1).clamp(min=1e-30) / levels
    rounded = (weight / scales[:, None]).round().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(rounded.contiguous(), None)
    zeros = torch.zeros(len(weight), dtype=torch.long)

    def product(x: Tensor, bias: Tensor | None) -> Tensor:
        peak = torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True))
        step = peak.clamp(min=1e-30) / 127
        levels = (x / step).add_(128.5).to(torch.uint8)
        out = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return out.mul_(step) if bias is None else torch.addcmul(bias, out, step, out=out)

    return product


class _Product(torch.autograd.Function):
    """Gives derivatives to kernels that have none. The weights are frozen, so nothing is saved."""

    @staticmethod
    def forward(x: Tensor, layer: "PackedLinear") -> Tensor:
        return layer.apply_weight(x, layer.bias)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, "PackedLinear"], output: Tensor) -> None:
        ctx.layer = inputs[1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.apply_transpose(gradient, None), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> Tensor:
        return ctx.layer.apply_weight(tangent, None)


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, pack: Callable[[Tensor], Kernel]) -> None:
        super().__init__()
        self.apply_weight = pack(weight)
        self.apply_transpose = pack(weight.T)
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self)


class CastLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight = nn.Buffer(weight)
        self.bias = nn.Buffer(bias)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x.to(self.weight.dtype), self.weight, self.bias)


def frozen_linear(layer: nn.Linear, precision: Precision) -> nn.Module:
    """A faster replacement for `layer` on its present device, or `layer` if there is none."""
    weight, bias = (p.detach().to(DTYPES[precision]) for p in (layer.weight, layer.bias))
    if precision == "int8":
        return PackedLinear(weight, bias, _quantised)
    if weight.device.type == "cpu" and min(weight.shape) >= WIDE and _prefers_onednn(precision):
        return PackedLinear(weight, bias, _packed)
    return layer if precision == "fp32" else CastLinear(weight, bias)


def _prefers_onednn(precision: Precision) -> bool:
    """MKL, the default, leaves AVX-512 unused on AMD processors."""
    cpu = torch.cpu.get_capabilities()
    is_amd_avx512 = cpu.get("avx512_f") and "AMD" in cpu["cpu_name"]
    wanted = {"fp32": is_amd_avx512, "bf16": cpu.get("avx512_bf16")}
    return torch.backends.mkldnn.is_available() and bool(wanted.get(precision))
