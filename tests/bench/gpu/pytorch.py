"""PyTorch's eager kernels on resident data, timed as ours are: from the call until it is done."""

import statistics
from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch
from torch.nn import functional

REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": torch.sum, "mean": torch.mean, "max": torch.amax, "product": torch.prod,
    "any": torch.any, "all": torch.all, "argmax": torch.argmax,
}  # fmt: skip


def describe(device: str) -> str | None:
    if device == "cpu":
        return f"PyTorch {torch.__version__} on the CPU"
    if torch.cuda.is_available():
        return f"PyTorch {torch.__version__} on {torch.cuda.get_device_name(device)}"
    return None


def pooling(case: dict[str, Any], x: torch.Tensor) -> Callable[[], Any]:
    """PyTorch has no CUDA kernels that pool uint8, so it gets float16, converted beforehand."""
    x = x.half() if x.dtype == torch.uint8 else x
    x = x.movedim(-1, 1) if case["layout"] == "nhwc" else x
    window = case["kernel"], case["stride"], case["pad"]
    op = getattr(functional, f"{'max' if case['mode'] == 'max' else 'avg'}_pool{len(window[0])}d")
    if case["mode"] == "max":
        return lambda: op(x, *window)
    if case["mode"] == "l2":
        return lambda: op(x.square(), *window, count_include_pad=False).sqrt_()
    return lambda: op(x, *window, count_include_pad=False)


def reduction(case: dict[str, Any], x: torch.Tensor) -> Callable[[], Any]:
    op, axes = REDUCTIONS[case["mode"]], case["axes"]
    return lambda: op(x, dim=axes[0] if len(axes) == 1 else axes)


def time(case: dict[str, Any], device: str) -> float:
    """The median, in microseconds."""
    x = (torch.rand(case["shape"], device=device) * 255).to(getattr(torch, case["dtype"]))
    run = (pooling if case["op"] == "pool" else reduction)(case, x)
    times: list[float] = []
    while len(times) < 10 or sum(times[1:]) < 0.1:
        start = perf_counter()
        run()
        if x.is_cuda:
            torch.cuda.synchronize(device)
        times.append(perf_counter() - start)
    return statistics.median(times[1:]) * 1e6
