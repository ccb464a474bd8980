"""Measures throughput after warm-up."""

import time
from collections.abc import Callable


def measure_throughput(
    workloads: dict[str, tuple[Callable[[], object], int]], rounds: int = 2
) -> dict[str, float]:
    """Returns each workload's best rate in items per second. The workloads alternate."""
    best = dict.fromkeys(workloads, 0.0)
    for _ in range(rounds):
        for name, (function, item_count) in workloads.items():
            start = time.perf_counter()
            function()
            best[name] = max(best[name], item_count / (time.perf_counter() - start))
    return best
