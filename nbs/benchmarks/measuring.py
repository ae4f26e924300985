"""Clocks and memory gauges for the benchmark notebooks. Memory is read from Linux's /proc."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor


def timed(
    action: Callable[..., Any], *args: Any, clock: Callable[[], float] = time.process_time
) -> tuple[Any, float]:
    "What `action(*args)` returns, and how many seconds it took."
    began = clock()
    result = action(*args)
    return result, clock() - began


def fastest(action: Callable[..., Any], *args: Any, repeats: int = 5) -> float:
    "The least CPU time of several calls."
    return min(timed(action, *args)[1] for _ in range(repeats))


def _megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def gauged(action: Callable[..., Any], *args: Any) -> dict[str, float]:
    "The CPU seconds of a call, the process's peak memory during it, and how much of that the call added."
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _megabytes("VmRSS")
    seconds = timed(action, *args)[1]
    peak = _megabytes("VmHWM")
    return {"seconds": seconds, "peak MB": peak, "added MB": peak - before}


def in_new_process(action: Callable[..., Any], *args: Any, **environment: str) -> Any:
    "What `action(*args)` returns in a process of its own, on one thread."
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(1, env=one_thread | environment) as pool:
        return pool.submit(action, *args).result()
