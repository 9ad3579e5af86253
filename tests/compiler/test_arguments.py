"""jit never replays what an argument held earlier, and says why when it cannot capture."""

import collections
import datetime
import functools
import logging
import math
import threading
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import layer_files
import numpy as np
import pytest

import glbackend as gb

X = np.array([1.0, 2.0], np.float32)


class Box:
    def __init__(self, value):
        self.value, self.me = value, self
        self.lock, self.log = threading.Lock(), logging.getLogger("box")

    def get(self):
        return self.value


class Slotted:
    __slots__ = ("__value", "unset")

    def __call__(self):
        return self.__value

    def set(self, value):
        self.__value = value


def attribute(convert=lambda value: value, wrap=lambda box: box, read=Box.get, make=Box):
    box = make(convert(2.0))
    return wrap(box), read, lambda: setattr(box, "value", convert(5.0))


def item(container, key=0):
    return Box(container), lambda box: box.value[key], lambda: container.__setitem__(key, 5)


def slotted():
    (holder := Slotted()).set(2.0)
    return holder, Slotted.__call__, lambda: holder.set(5.0)


def class_attribute():
    kind = type("Settings", (), {"value": 2.0})
    return kind(), Box.get, lambda: setattr(kind, "value", 5.0)


def settings_module(value):
    module = types.ModuleType("settings")
    module.value, module.np = value, np
    return module


class ArrayLike(Box):
    def __array__(self, dtype=None, copy=None):
        return X


def call(function):
    return function()


CHANGING = {
    "number": attribute,
    "tensor": lambda: attribute(gb.tensor),
    "date": lambda: attribute(datetime.timedelta, read=lambda box: box.value.days),
    "namespace": lambda: attribute(make=lambda value: types.SimpleNamespace(value=value)),
    "module": lambda: attribute(make=settings_module),
    "array-like": lambda: attribute(make=ArrayLike),
    "method": lambda: attribute(wrap=lambda box: box.get, read=call),
    "closure": lambda: attribute(wrap=lambda box: lambda: box.value, read=call),
    "jitted closure": lambda: attribute(wrap=lambda box: gb.jit(lambda: box.value), read=call),
    "partial": lambda: attribute(wrap=lambda box: functools.partial(Box.get, box), read=call),
    "array": lambda: item(np.array([2.0, 0.0])),
    "list": lambda: item([2]),
    "dict": lambda: item({"a": 2}, "a"),
    "mapping": lambda: item(collections.UserDict(a=2), "a"),
    "deque": lambda: item(collections.deque([2])),
    "bytes": lambda: item(bytearray([2])),
    "slots": slotted,
    "class attribute": class_attribute,
}


def check_follows(argument, read, change):
    calls = []
    scale = gb.jit(lambda held, x: calls.append(1) or x * read(held))
    assert scale(argument, X).tolist() == scale(argument, X).tolist() == [2, 4]
    assert len(calls) == 1
    change()
    assert scale(argument, X).tolist() == scale(argument, X).tolist() == [5, 10]
    assert len(calls) == 2


@pytest.mark.parametrize("kind", CHANGING)
def test_an_object_is_captured_again_only_when_it_has_changed(kind):
    check_follows(*CHANGING[kind]())


def test_a_model_whose_weights_are_replaced(tmp_path):
    dense = layer_files.layer("Dense", "d", units=1, use_bias=False)
    topology = layer_files.sequential(layer_files.source([1]), dense)
    model = layer_files.load(tmp_path, topology, {"d/kernel": [[2.0]]})

    def change():
        model.weights["d/kernel"] = gb.tensor([[5.0]])

    check_follows(model, lambda model: model.predict(np.ones((1, 1)))[0, 0], change)


@pytest.mark.ci("torch")
def test_torch_tensors_and_modules_that_change():
    import torch

    value = torch.tensor([2.0])
    calls = []
    scale = gb.jit(lambda value, x: calls.append(1) or x * value)
    assert scale(value, X).tolist() == [2, 4]
    value.fill_(5)
    assert scale(value, X).tolist() == [5, 10]
    assert len(calls) == 1  # a tensor is an input
    layer = torch.nn.Linear(1, 1)
    layer.bias.data.fill_(2)
    check_follows(layer, lambda layer: layer.bias.item(), lambda: layer.bias.data.fill_(5))


def test_a_method_that_changes_self_is_never_replayed_stale():
    class Counter:
        count = 0

        @gb.jit
        def next(self, x):
            self.count += 1
            return x * self.count

    counter = Counter()
    assert [counter.next(X).tolist()[0] for _ in range(3)] == [1, 2, 3]


def test_equal_settings_share_a_capture():
    @dataclass(frozen=True)
    class Settings:
        repeats: int
        names: frozenset

    calls = []
    tile = gb.jit(lambda x, settings: calls.append(1) or gb.tile(x, [settings.repeats]))
    assert [tile(X, Settings(n, frozenset("a"))).size for n in (2, 2, 3)] == [4, 4, 6]
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda f, i: f(X, i / 7), "values of its argument 'rate'"),
        (lambda f, i: f(X, rate=[Box(i)]), "values of its argument 'rate'"),
        (lambda f, i: f(np.ones(i), 1.0), "shapes of its argument 'x'"),
    ],
)
def test_captures_without_end_warn_once(call, words):
    step = gb.jit(lambda x, rate: x * len(x))  # `len` makes each size a capture of its own
    with pytest.warns(gb.CaptureWarning, match=words) as caught:
        for i in range(100):
            call(step, i)
    assert [warning.filename for warning in caught] == [__file__]


def test_values_that_fit_the_cache_do_not_warn():
    @gb.jit(max_captures=50)
    def step(x, rate):
        return x

    with warnings.catch_warnings(action="error"):
        assert all(step(X, i % 50).shape == (2,) for i in range(100))


def on_another_thread(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(gb.neg, x).result()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x.numpy(), r"numpy\(\).*Return the tensor"),
        (lambda x: x if x[0] > 0 else -x, r"bool\(\).*choose with `where`"),
        (np.i0, "ops in place of NumPy"),
        (lambda x: math.exp(x[0]), "ops in place of `math`"),
        (lambda x: [1, 2][gb.argmax(x)], "an index.*Python ints"),
        (lambda x: f"{x[0]:.1f}", "printing.*Return the tensor"),
        (lambda x: gb.zeros(gb.argmax(x)), "zeros needs a tensor's value.*Python number"),
        (lambda x: gb.unique(x), "Unique is a host kernel.*outside"),
        (on_another_thread, "another thread"),
    ],
)
def test_a_capture_error_names_its_cause(function, words):
    with pytest.raises(gb.CaptureError, match=words):
        gb.jit(function)(X)


def test_a_tensor_returned_inside_an_object_points_to_register_tree():
    with pytest.raises(gb.CaptureError, match=r"escaped.*register_tree"):
        gb.jit(Box)(X).value.numpy()
