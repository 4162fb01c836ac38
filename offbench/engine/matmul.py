"""Send a traced step's matrix products to the library that is fastest on this CPU."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


@cache
def prefers_onednn() -> bool:
    """PyTorch gives float32 products to MKL, which leaves AVX-512 unused on AMD; oneDNN is twice as fast."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return False
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and "AuthenticAMD" in cpuinfo.read_text()


def _onednn_product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(left, right.t(), bias, "none", [], "")
    return product


# Inductor takes oneDNN's own operator only with constant weights, so it goes under another name.
_library = torch.library.Library("offbench", "FRAGMENT")
_library.define("product(Tensor left, Tensor right, Tensor? bias) -> Tensor")
_library.impl("product", _onednn_product, "CPU")
_library.impl("product", lambda left, right, bias: left.new_empty(left.shape[0], right.shape[1]), "Meta")


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Any:
    if 1 in (*left.shape, right.shape[1]):
        # A product with a vector is cheaper as a loop, which fuses with its neighbours, than as a call.
        product = (left[:, :, None] * right).sum(1)
        return product if bias is None else product + bias
    if not prefers_onednn() or left.dtype != torch.float32:
        return NotImplemented
    # oneDNN wants its left operand in rows. Where that takes a copy, copy the smaller of the two.
    if bias is None and not left.is_contiguous() and right.numel() < left.numel():
        return torch.ops.offbench.product(right.t().contiguous(), left.t(), None).t()
    return torch.ops.offbench.product(left.contiguous(), right, bias)


def _affine(bias: Tensor, left: Tensor, right: Tensor, **scales: float) -> Any:
    if scales or bias.shape != right.shape[1:]:
        return NotImplemented
    return _product(left, right, bias)


CPU_DECOMPOSITIONS: dict[Any, Any] = {aten.mm.default: _product, aten.addmm.default: _affine}
