"""Figures that compare glbackend with itself: fusion, scaling and memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import glbackend as gb

from .mobilenet import INPUT_SHAPE, MobileNet
from .timing import check, steady, values

Row = tuple[str, str]


def measure(folder: Path) -> Iterator[Row]:
    yield _fusion()
    yield _transposed_weight()
    yield _donated_row()
    yield _scatter_add(64)
    yield _scatter_add(4)
    network = MobileNet()
    path = network.save(folder)
    yield _model_memory(network, path)
    yield _half_precision(path)
    model, filters = gb.load_model(path), gb.tensor(values((3, 3, 32, 32), 1))

    def convolution_loss(x: gb.Tensor, filters: gb.Tensor) -> gb.Tensor:
        return gb.mean(gb.square(gb.conv2d(x, filters, pad="same")))

    backward = gb.grad(convolution_loss, (0, 1))
    yield _scaling("the chain and its gradient", gb.jit(gb.value_and_grad(_chain)), (2**22,))
    yield _scaling("a convolution's gradients", lambda x: backward(x, filters), (8, 56, 56, 32))
    yield _scaling("MobileNetV2", model.predict, INPUT_SHAPE)


def _chain(x: gb.Tensor) -> gb.Tensor:
    return gb.sum(gb.square(gb.expm1(gb.tanh(x * 1.5 + 0.5)) - x))


def _waited(function: Callable[..., Any], x: gb.Tensor) -> Callable[[], object]:
    return lambda: (function(x), gb.synchronize())


def _fusion() -> Row:
    array = values((2**20,), 0)
    eager, x = gb.value_and_grad(_chain), gb.tensor(array)
    fused, inner = gb.jit(eager), np.tanh(array * 1.5 + 0.5)
    expected = 2 * (np.expm1(inner) - array) * (np.exp(inner) * (1 - inner**2) * 1.5 - 1)
    for function in (eager, fused):
        check("the chain's gradient", function(x)[1], expected)
    slow, fast = steady(_waited(eager, x), _waited(fused, x))
    figure = f"jit is {slow / fast:.1f}x eager ({fast:.1f} ms against {slow:.1f} ms)"
    return "Six elementwise ops with their gradient, 1M elements", figure


def _transposed_weight() -> Row:
    w, x = gb.tensor(values((2048, 2048), 0)), gb.tensor(values((1, 2048), 1))
    forms = gb.jit(lambda x: x @ w.T), gb.jit(lambda x: w @ x.T)
    check("a row times a transposed weight", forms[0](x), forms[1](x))
    row, column = steady(*(_waited(form, x) for form in forms))
    figure = f"{row / column:.2f}x the time of `w @ x` ({row:.1f} ms)"
    return "One row times `w.T`, 2048 x 2048", figure


def _donated_row() -> Row:
    row = gb.tensor(values((1, 768), 0))
    write = gb.jit(lambda cache, at: gb.dynamic_update_slice(cache, row, [at, 0]), donate=0)

    def writer(rows: int) -> Callable[[], None]:
        cache = gb.zeros((rows, 768))

        def fill_some() -> None:
            nonlocal cache
            for at in range(50):
                cache = write(cache, np.int32(at))
            gb.synchronize()

        return fill_some

    short, long = steady(writer(128), writer(8192))
    figure = f"{long / short:.2f}x the time at 128 rows ({long / 50:.2f} ms)"
    return "Writing one row into a donated cache of 8,192", figure


def _scatter_add(width: int) -> Row:
    numbers = np.random.default_rng(0).integers(0, 16_384, 65_536)
    rows, sums = values((len(numbers), width), 0), np.zeros((16_384, width))
    np.add.at(sums, numbers, rows)
    slots, updates, table = map(gb.tensor, (numbers, rows, sums))
    check("a scatter's sums", gb.unsorted_segment_sum(updates, slots, len(sums)), sums)
    gather, scatter = steady(
        _waited(lambda x: gb.gather(x, slots), table),
        _waited(lambda x: gb.unsorted_segment_sum(x, slots, len(sums)), updates),
    )
    figure = f"{scatter / gather:.1f}x the time of gathering them ({scatter:.1f} ms)"
    return f"Scatter-add of 65,536 rows of {width}", figure


def _half_precision(path: Path) -> Row:
    def peak(precision: str) -> int:
        model = gb.load_model(path, precision=precision)
        return _peak_bytes(lambda: model.predict(values(INPUT_SHAPE, 0)).numpy())

    full, half = peak("float32"), peak("float16")
    figure = f"{half / full:.2f}x that of float32 ({half / 1e6:.1f} MB)"
    return "Peak texture memory of MobileNetV2 in float16", figure


def _peak_bytes(call: Callable[[], object]) -> int:
    """The most texture memory that `call` adds, the pool's included."""
    device = gb.backend().device
    device.trim()
    before = device.pool.peak_bytes = gb.memory().bytes_in_use
    call()
    return gb.memory().peak_bytes - before


def _scaling(name: str, function: Callable[..., Any], shape: tuple[int, ...]) -> Row:
    small, large = (gb.tensor(values((shape[0] * n, *shape[1:]), 0)) for n in (1, 10))
    calls = _waited(function, small), _waited(function, large)
    times = steady(*calls)
    memory = [_peak_bytes(call) for call in calls]
    figure = f"{times[1] / times[0]:.1f}x the time, {memory[1] / memory[0]:.1f}x the memory"
    return f"Ten times the input of {name}", figure


def _model_memory(network: MobileNet, path: Path) -> Row:
    peak = _peak_bytes(lambda: gb.load_model(path).predict(values(INPUT_SHAPE, 0)).numpy())
    weights = sum(array.nbytes for array in network.weights.values())
    activations = 4 * sum(sorted(network.activation_sizes)[-3:])
    figure = (
        f"{peak / 1e6:.1f} MB, beside {weights / 1e6:.1f} MB of weights and "
        f"{activations / 1e6:.1f} MB for the three largest activations"
    )
    return "Peak texture memory of loading and running MobileNetV2", figure
