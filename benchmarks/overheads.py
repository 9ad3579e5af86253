"""What the host costs: an input size that is new, and eager ops on small tensors.

PyTorch on the CPU stands beside each figure if it is installed. It compiles nothing, so it shows
what a new size costs at the least.
"""

from __future__ import annotations

import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import glbackend as gb

from . import transformer
from .timing import check, milliseconds, values

LENGTHS = range(9, 57, 3)
WARM_LENGTHS = 4  # the first few compile the shaders that the others use
CALLS, ROUNDS = 50, 9
SHAPES = (48, 64), (64, 64), (1, 20, 20, 8), (3, 3, 8, 8)

Calls = dict[str, Callable[[], Any]]


def new_and_known(encode: Callable[[np.ndarray], np.ndarray]) -> tuple[float, float, np.ndarray]:
    """The mean milliseconds at a new length and at a known one, and the last result."""
    new, known = [], []
    for length in LENGTHS:
        tokens = values((length, transformer.WIDTH), length)
        first, *later = [milliseconds(partial(encode, tokens)) for _ in range(3)]
        new.append(first)
        known.append(min(later))
    return (
        statistics.mean(new[WARM_LENGTHS:]),
        statistics.mean(known[WARM_LENGTHS:]),
        encode(tokens),
    )


def eager_in_glbackend() -> Calls:
    x, w, image, filters = (gb.tensor(values(shape, i)) for i, shape in enumerate(SHAPES))
    slope = gb.grad(lambda w: gb.mean(gb.relu(gb.relu(x @ w) @ w) ** 2))
    return {
        "add": lambda: x + x,
        "matmul": lambda: x @ w,
        "conv2d": lambda: gb.conv2d(image, filters, 1, "same"),
        "softmax": lambda: gb.softmax(x),
        "slice": lambda: x[1:, ::2],
        "gradient of two layers": lambda: slope(w),
    }


def eager_in_torch(torch: Any) -> Calls:
    x, w, image, filters = (torch.tensor(values(shape, i)) for i, shape in enumerate(SHAPES))
    image, filters = image.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1).contiguous()
    watched = w.clone().requires_grad_()

    def slope() -> Any:
        return torch.autograd.grad((((x @ watched).relu() @ watched).relu() ** 2).mean(), watched)[
            0
        ]

    return {
        "add": lambda: x + x,
        "matmul": lambda: x @ w,
        "conv2d": lambda: torch.conv2d(image, filters, padding="same").permute(0, 2, 3, 1),
        "softmax": lambda: x.softmax(-1),
        "slice": lambda: x[1:, ::2].contiguous(),
        "gradient of two layers": slope,
    }


def host_microseconds(call: Callable[[], Any], wait: Callable[[], None]) -> float:
    """The calling thread's time for one call. On a software renderer it includes small passes."""
    rounds = []
    for _ in range(ROUNDS):
        start = time.thread_time()
        for _ in range(CALLS):
            call()
        wait()
        rounds.append(time.thread_time() - start)
    return min(rounds) / CALLS * 1e6


def main() -> None:
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    print(gb.backend().renderer)
    print("\n| Transformer encoder | New length, ms | Known length, ms | Ratio |")
    print("| --- | --: | --: | --: |")
    encoders = {
        "glbackend": transformer.encoder_in_glbackend(),
        "glbackend, recording each length": transformer.encoder_in_glbackend(pins_length=True),
    }
    if torch:
        encoders["PyTorch CPU"] = transformer.encoder_in_torch(torch)
    results = []
    for name, encode in encoders.items():
        new, known, result = new_and_known(encode)
        results.append(result)
        check(name, result, results[0])
        print(f"| {name} | {new:.1f} | {known:.1f} | {new / known:.2f}x |")

    print("\n| Eager call | glbackend, µs | PyTorch CPU, µs |\n| --- | --: | --: |")
    peers = eager_in_torch(torch) if torch else {}
    for name, call in eager_in_glbackend().items():
        ours, theirs = host_microseconds(call, gb.synchronize), ""
        if name in peers:
            check(name, call().numpy(), peers[name]().numpy())
            theirs = f"{host_microseconds(peers[name], lambda: None):.0f}"
        print(f"| {name} | {ours:.0f} | {theirs} |")


if __name__ == "__main__":
    main()
