"""Given OpenBLAS's library and some shapes, prints its GFLOP/s and PyTorch's for each: on one thread, at best, by CPU time."""

import ctypes
import json
import sys
import time
from collections.abc import Callable

import torch

ROW_MAJOR, AS_IT_IS, TRIES = 101, 111, 40
openblas = ctypes.CDLL(sys.argv[1])
torch.set_num_threads(1)


def best_seconds(multiply: Callable[[], object]) -> float:
    times = []
    for _ in range(TRIES):
        start = time.thread_time()
        multiply()
        times.append(time.thread_time() - start)
    return min(times)


def rates(m: int, n: int, k: int, flips_a: bool, flips_b: bool) -> dict[str, float]:
    a = torch.rand((k, m) if flips_a else (m, k))
    b = torch.rand((n, k) if flips_b else (k, n))
    out = torch.zeros(m, n)
    left, right = a.T if flips_a else a, b.T if flips_b else b
    at = [ctypes.c_void_p(each.data_ptr()) for each in (a, b, out)]
    shape = (ROW_MAJOR, AS_IT_IS + flips_a, AS_IT_IS + flips_b, m, n, k)
    arguments = (*shape, ctypes.c_float(1), at[0], a.shape[1], at[1], b.shape[1], ctypes.c_float(0), at[2], n)
    peers: dict[str, Callable[[], object]] = {
        "OpenBLAS": lambda: openblas.cblas_sgemm(*arguments),
        "PyTorch": lambda: torch.mm(left, right, out=out),
    }
    return {name: 2e-9 * m * n * k / best_seconds(multiply) for name, multiply in peers.items()}


print(json.dumps([rates(*shape) for shape in json.loads(sys.argv[2])]))
