"""Run many ops over ever-changing shapes, then train, and check that memory holds level."""

from __future__ import annotations

import argparse
import gc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import psutil
from tqdm import trange

import glbackend as gb
from glbackend.engine.backends import using_profile

_CHECKPOINTS = 4


class Usage(NamedTuple):
    texture_bytes: int
    programs: int
    resident_bytes: int


def usage() -> Usage:
    gc.collect()
    memory, resident = gb.memory(), psutil.Process().memory_info().rss
    return Usage(memory.bytes_in_use + memory.bytes_pooled, memory.programs, resident)


def mixed_ops() -> Iterator[object]:
    """Yields after each op."""
    rng = np.random.default_rng(0)
    while True:
        rows, columns, depth = rng.integers(2, 200, 3).tolist()
        yield (x := gb.tensor(rng.random((rows, columns), np.float32)))
        yield (w := gb.fill((columns, depth), rng.random()))
        yield (y := gb.matmul(x, w))
        yield (y := gb.tanh(y))
        yield (y := y + gb.ones(depth))
        yield (y := gb.transpose(y))
        yield (y := gb.concat([y, y], 0))
        yield (y := gb.softmax(y))
        yield (y := gb.sum(y, int(rng.integers(2))))
        yield y.numpy()


def training_steps() -> Iterator[object]:
    """Yields after each step. Eager steps and captured ones take turns."""
    rng, optimizer = np.random.default_rng(0), gb.optimizers.adam(0.01)
    params = [gb.tensor(rng.normal(0, 0.1, shape)) for shape in [(3, 3, 1, 8), (8 * 16, 4)]]
    state = optimizer.init(params)

    def loss(params: list[gb.Tensor], images: gb.Tensor) -> gb.Tensor:
        features = gb.max_pool(gb.relu(gb.conv2d(images, params[0], pad="same")), 2, 2, "valid")
        guesses = features.reshape(len(images), -1) @ params[1]
        return gb.mean(gb.squared_difference(guesses, images[:, 0, :4, 0]))

    def step(params: Any, state: Any, images: gb.Tensor) -> Any:
        return optimizer.update(params, gb.grad(loss)(params, images), state)

    captured = gb.jit(step)
    while True:
        for run in (step, captured):
            params, state = run(params, state, gb.tensor(rng.random((16, 8, 8, 1))))
            yield params


def soak(name: str, work: Callable[[], Iterator[object]], count: int) -> list[Usage]:
    """Return the usage after each quarter of the work."""
    steps, readings = work(), []
    for done in trange(1, count + 1, desc=name, leave=False, disable=None):
        next(steps)
        if done % (count // _CHECKPOINTS) == 0:
            readings.append(now := usage())
            sizes = (
                f"{now.texture_bytes / 1e6:.2f} | {now.programs} | {now.resident_bytes / 1e6:.0f}"
            )
            print(f"| {done:,} {name} | {sizes} |")
    return readings


def is_level(readings: list[Usage]) -> bool:
    """Caches may fill during the first half; the second may add only a little."""
    middle, end = readings[len(readings) // 2 - 1], readings[-1]
    return (
        end.texture_bytes <= 1.25 * middle.texture_bytes
        and end.programs <= middle.programs + 4
        and end.resident_bytes <= 1.1 * middle.resident_bytes
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=2_000)
    arguments = parser.parse_args()
    if min(arguments.ops, arguments.steps) < _CHECKPOINTS:
        parser.error(f"--ops and --steps must be at least {_CHECKPOINTS}")
    print("| After | Textures, MB | Programs | Resident, MB |\n| --- | --: | --: | --: |")
    # A pass that borrows a shader compiles its own much later, which would look like growth.
    with using_profile(gb.backend().device_profile.with_costs(most_lent_work=0)):
        runs = [soak("ops", mixed_ops, arguments.ops)]
        runs.append(soak("steps", training_steps, arguments.steps))
    level = all(map(is_level, runs))
    print("memory held level" if level else "memory GREW")
    return 0 if level else 1


if __name__ == "__main__":
    raise SystemExit(main())
