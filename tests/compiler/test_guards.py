"""jit never replays what a function read besides its arguments, once that has been replaced."""

import dataclasses
import gc
import types

import layer_files
import numpy as np
import pytest

import glbackend as gb

X = np.array([1.0, 2.0], np.float32)
RATE = 2.0


def rate():
    return RATE


class Trainer:
    scale = 1.0

    def __init__(self):
        self.w, self.history, self.steps = gb.tensor(2.0), [], 0

    @property
    def factor(self):
        return self.w * self.scale

    def step(self, x):
        return x * self.factor


@dataclasses.dataclass(slots=True)
class Slotted:
    w: float


def of_method(name, value, on_class=False):
    kind = type("Own", (Trainer,), {"scale": 1.0})
    trainer = kind()
    return trainer.step, lambda _: setattr(kind if on_class else trainer, name, value)


def of_variable(wrap=lambda f: f):
    w = gb.tensor(2.0)

    def change(_):
        nonlocal w
        w = gb.tensor(5.0)

    return wrap(lambda x: x * w), change


def of_holder(holder, read, change):
    return (lambda x: x * read(holder)), lambda _: change(holder)


def of_global(function):
    return function, lambda patch: patch.setitem(globals(), "RATE", 5.0)


def set_w(holder):
    holder.w = 5.0


def settings():
    module = types.ModuleType("settings")
    module.w = 2.0
    return module


CHANGING = {
    "attribute": lambda: of_method("w", gb.tensor(5.0)),
    "class attribute": lambda: of_method("scale", 2.5, on_class=True),
    "class attribute, hidden": lambda: of_method("scale", 2.5),
    "variable": of_variable,
    "variable, under transforms": lambda: of_variable(lambda f: gb.vmap(gb.jit(gb.checkpoint(f)))),
    "global": lambda: of_global(lambda x: x * RATE),
    "global of a helper": lambda: of_global(lambda x: x * rate()),
    "slot": lambda: of_holder(Slotted(2.0), lambda h: h.w, set_w),
    "module": lambda: of_holder(settings(), lambda h: h.w, set_w),
    "getattr": lambda: of_holder(
        types.SimpleNamespace(w=2.0), lambda h: getattr(h, "wx"[0:1]), set_w
    ),
    "dict": lambda: of_holder({"a": [2.0]}, lambda h: h["a"][0], lambda h: h["a"].insert(0, 5.0)),
    "array": lambda: of_holder(np.full(9, 2.0), lambda h: h[4], lambda h: h.put(4, 5)),
    "large array": lambda: of_holder(np.full(10**5, 2.0), np.max, lambda h: h.fill(5)),
}


@pytest.mark.parametrize("kind", CHANGING)
def test_a_change_is_followed_and_costs_one_capture(kind, monkeypatch):
    function, change = CHANGING[kind]()
    scale, before = gb.jit(function), gb.memory().captures
    assert scale(X).tolist() == scale(X).tolist() == [2, 4]
    change(monkeypatch)
    assert scale(X).tolist() == scale(X).tolist() == [5, 10]
    assert gb.memory().captures == before + 2


def test_the_globals_of_a_function_among_the_arguments(monkeypatch):
    scale = gb.jit(lambda f, x: x * f())
    assert scale(rate, X).tolist() == [2, 4]
    monkeypatch.setitem(globals(), "RATE", 5.0)
    assert scale(rate, X).tolist() == [5, 10]


def test_what_is_not_read_or_stays_equal_costs_nothing(monkeypatch):
    trainer, calls = Trainer(), []
    step = gb.jit(lambda x: calls.append(1) or trainer.step(x) * RATE)
    for size in (2, 3, 2, 3):
        trainer.history.append(step(np.ones(size)))
        trainer.steps += 1
        monkeypatch.setitem(globals(), "RATE", float("2"))
    assert len(calls) == 2


def test_endless_changes_warn_once():
    trainer = Trainer()
    step = gb.jit(trainer.step)
    with pytest.warns(gb.CaptureWarning, match="keeps changing") as caught:
        for number in range(70):
            trainer.scale = number
            assert step(X).tolist() == [2 * number, 4 * number]
    assert [warning.filename for warning in caught] == [__file__]


def test_an_update_that_a_replay_would_skip_is_refused():
    trainer = Trainer()

    def update(x):
        trainer.w = trainer.w - x.sum()
        return x

    with pytest.raises(gb.CaptureError, match="return its new value"):
        gb.jit(update)(X)


@pytest.fixture
def model(tmp_path):
    dense = layer_files.layer("Dense", "d", units=4, use_bias=False)
    topology = layer_files.sequential(layer_files.source([1]), dense)
    return layer_files.load(tmp_path, topology, {"d/kernel": [[2.0] * 4]})


def test_a_models_new_weights_are_followed(model):
    for number, predict in enumerate([gb.jit(model.predict), gb.jit(lambda x: model.predict(x))]):
        predict(np.ones((1, 1)))
        model.weights = {"d/kernel": [[number] * 4]}
        assert predict(np.ones((1, 1))).tolist() == [[number] * 4]
        model.weights["d/kernel"] = [[7] * 4]
        assert predict(np.ones((1, 1))).tolist() == [[7] * 4]


def test_a_model_outlives_the_donation_of_its_weights(model):
    step = gb.jit(lambda weights: gb.tree_map(lambda w: w + 1, weights), donate=0)
    for value in (3, 4):
        new = step(model.trainable_weights)
        assert model.predict(np.ones((1, 1))).tolist() == [[value - 1] * 4]
        model.weights = new


def test_a_dropped_argument_takes_its_capture_along():
    class Layer:
        def __init__(self):
            self.w = gb.tensor(np.ones(4096))

    apply = gb.jit(lambda layer, x: (layer.w * x).sum())
    gc.collect()
    before = gb.memory().bytes_in_use
    for _ in range(20):
        assert apply(Layer(), np.float32(1)).item() == 4096
    assert gb.memory().bytes_in_use <= before


def read_only_view(array):
    view = array.view()
    view.flags.writeable = False
    return view


@pytest.mark.parametrize(
    "seen_as",
    [
        np.asarray,
        np.transpose,
        read_only_view,
        lambda a: a[::-1],
        lambda a: np.broadcast_to(a, (2, 300, 300)),
    ],
)
def test_one_element_of_a_large_array_changes_in_place(seen_as):
    array = np.zeros((300, 300), np.float32)
    table = seen_as(array)
    add_largest = gb.jit(lambda x: x + gb.max(table))
    assert add_largest(np.float32(1)).item() == 1
    captures = gb.memory().captures
    assert add_largest(np.float32(2)).item() == 2
    assert gb.memory().captures == captures
    array[123, 46] = 7
    assert add_largest(np.float32(1)).item() == 8


@pytest.mark.parametrize("make", [list, lambda items: dict(enumerate(items))])
@pytest.mark.parametrize("old, new", [(1.0, 5.0), ([1.0], [5.0])])
def test_one_item_of_a_long_list_or_dict_is_replaced(make, old, new):
    items = make([old] * 20_000)
    scale = gb.jit(lambda x: gb.sum(x * gb.tensor(items[19_000])))
    assert scale(np.float32(2)).item() == 2
    items[19_000] = new
    assert scale(np.float32(2)).item() == 10
