import functools
from dataclasses import dataclass, field

import numpy as np
import pytest

import glbackend as gb


@dataclass(frozen=True, slots=True)
class Line:
    slope: object
    offset: object
    name: str = field(default="line", metadata={"static": True})


@dataclass
class Doubled:
    w: object

    def __post_init__(self):
        self.w = self.w * 2
        self.scale = 0.5

    @functools.cached_property
    def total(self):
        return self.w.sum()


class Pair:
    def __init__(self, a, b, options):
        self.a, self.b, self.options = a, b, options


gb.register_tree(Pair, lambda p: ((p.a, p.b), p.options), lambda options, ab: Pair(*ab, options))


def test_leaves_and_map():
    tree = {"b": [1, None, (2,)], "a": Line(3, 4, "kept")}
    assert gb.tree_leaves(tree) == [1, 2, 3, 4]
    doubled = gb.tree_map(lambda a, b: a + b, tree, tree)
    assert doubled == {"b": [2, None, (4,)], "a": Line(6, 8, "kept")}
    is_list = lambda part: isinstance(part, list)  # noqa: E731
    assert gb.tree_map(len, {"a": [1, 2], "b": ([],)}, is_leaf=is_list) == {"a": 2, "b": (0,)}
    assert gb.tree_leaves([Line]) == [Line]


def test_trees_that_do_not_match_are_refused():
    with pytest.raises(gb.ArgumentError, match="expected a Line, got tuple"):
        gb.tree_map(max, Line(1, 2), (1, 2))
    with pytest.raises(gb.DTypeError, match="takes a class"):
        gb.register_tree(Pair(1, 2, 3), vars, Pair)


def test_a_dataclass_trains_under_jit():
    calls, optimizer = [], gb.optimizers.sgd(0.5, momentum=0.1)

    @gb.jit
    def step(line, state, x):
        calls.append(line.name)
        grads = gb.grad(lambda line: (line.slope * x + line.offset).sum())(line)
        return optimizer.update(line, grads, state)

    line = Line(gb.tensor(1.0), gb.tensor(0.0))
    state = optimizer.init(line)
    for _ in range(2):
        line, state = step(line, state, np.array([1.0, 3.0]))
    assert [line.slope.item(), line.offset.item()] == pytest.approx([-3.2, -2.1])
    assert calls == ["line"]


def test_post_init_runs_once_and_other_attributes_stay():
    given = Doubled(gb.tensor([1.0, 2.0]))
    assert given.total.item() == 6
    found = gb.grad(lambda d: d.total * d.total * d.scale)(given)
    assert found.w.tolist() == [6, 6] and found.scale == 0.5


def test_a_registered_class_is_captured_again_when_its_static_part_changes():
    pair = Pair(gb.tensor(2.0), gb.tensor(3.0), {"scale": 1})
    found = gb.jit(gb.grad(lambda p: p.a * p.b * p.options["scale"]))
    assert [leaf.item() for leaf in gb.tree_leaves(found(pair))] == [3, 2]
    pair.options["scale"] = 10
    assert [leaf.item() for leaf in gb.tree_leaves(found(pair))] == [30, 20]
