"""The best rate at which this machine multiplies matrices."""

import time
from collections.abc import Callable
from functools import cache

SECONDS = 0.25


@cache
def flops_per_second(device: str, precision: str) -> float:
    """Of one core, or one GPU, with the fastest library."""
    import torch

    from offbench.engine import matmul

    size = 768 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device).to(getattr(torch, precision))
    products: list[Callable[[], torch.Tensor]] = [lambda: matrix @ matrix]
    if device == "cpu" and matmul.prefers_onednn():
        products.append(lambda: torch.ops.offbench.product(matrix, matrix, None))
    threads, times = torch.get_num_threads(), []
    torch.set_num_threads(1)
    for product in products:
        deadline = time.perf_counter() + SECONDS
        for turn in range(1000):
            began = time.perf_counter()
            product()[0, 0].item()
            times.append(time.perf_counter() - began)
            if turn >= 2 and began > deadline:
                break
    torch.set_num_threads(threads)
    return 2 * size**3 / min(times)
