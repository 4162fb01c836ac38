"""Send a traced step's matrix products to the library that is fastest on this CPU."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten

WIDE = 128
"""Only a product with every side this long is rounded. That spares inputs and value heads, and small
products would not repay the rounding."""

SMALL = 2**20
"""A product with fewer multiplications does not repay the time that oneDNN takes to set it up."""


@cache
def _cpu_info() -> set[str]:
    path = Path("/proc/cpuinfo")
    return set(path.read_text().split()) if path.exists() else set()


def has_bfloat16() -> bool:
    """Without instructions for it, it is many times slower than float32."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and "avx512_bf16" in _cpu_info()


@cache
def prefers_onednn() -> bool:
    """PyTorch gives float32 products to MKL, which leaves AVX-512 unused on AMD; oneDNN is twice as fast."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return False
    return "AuthenticAMD" in _cpu_info()


def _onednn_product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(left, right.t(), bias, "none", [], "")
    return product


# Inductor takes oneDNN's own operator only with constant weights, so it goes under another name.
_library = torch.library.Library("offbench", "FRAGMENT")
_library.define("product(Tensor left, Tensor right, Tensor? bias) -> Tensor")
_library.impl("product", _onednn_product, "CPU")
_library.impl("product", lambda left, right, bias: left.new_empty(left.shape[0], right.shape[1]), "Meta")


def _rounded(matrix: Tensor) -> Tensor:
    return matrix.bfloat16() if matrix.is_contiguous() else matrix.mT.bfloat16().mT


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None, *, bfloat16: bool) -> Any:
    shortest = min(*left.shape[-2:], right.shape[-1])
    if shortest == 1:
        # A product with a vector is cheaper as a loop, which fuses with its neighbours, than as a call.
        product = (left[..., None] * right[..., None, :, :]).sum(-2)
        return product if bias is None else product + bias
    if left.dtype != torch.float32:
        return NotImplemented
    if bfloat16 and shortest >= WIDE:
        product = (_rounded(left) @ _rounded(right)).float()
        return product if bias is None else product + bias
    if left.ndim > 2 or left.numel() * right.shape[1] < SMALL or not prefers_onednn():
        return NotImplemented
    # oneDNN wants its left operand in rows. Where that takes a copy, copy the smaller of the two.
    if bias is None and not left.is_contiguous() and right.numel() < left.numel():
        return torch.ops.offbench.product(right.t().contiguous(), left.t(), None).t()
    return torch.ops.offbench.product(left.contiguous(), right, bias)


def _affine(bias: Tensor, left: Tensor, right: Tensor, *, bfloat16: bool, **scales: float) -> Any:
    if scales or (left.ndim == 2 and bias.shape != right.shape[1:]):
        return NotImplemented
    return _product(left, right, bias, bfloat16=bfloat16)


def cpu_decompositions(bfloat16: bool) -> dict[Any, Any]:
    products: dict[Any, Any] = {
        aten.mm: _product,
        aten.bmm: _product,
        aten.addmm: _affine,
        aten.baddbmm: _affine,
    }
    return {operator.default: partial(product, bfloat16=bfloat16) for operator, product in products.items()}


def flops(graph: torch.fx.GraphModule) -> dict[str, float]:
    """Of the graph's matrix products, by precision."""
    counts: dict[str, float] = {}
    first_operand: dict[Any, int] = {
        aten.mm: 0,
        aten.bmm: 0,
        torch.ops.offbench.product: 0,
        aten.addmm: 1,
        aten.baddbmm: 1,
    }
    for node in graph.graph.nodes:
        if (index := first_operand.get(getattr(node.target, "overloadpacket", None))) is not None:
            left = node.args[index].meta["val"]
            precision = str(left.dtype).removeprefix("torch.")
            counts[precision] = counts.get(precision, 0) + 2 * node.meta["val"].numel() * left.shape[-1]
    return counts
