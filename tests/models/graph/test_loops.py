"""Loops and branches of graph models."""

import numpy as np
import pytest
from control_flow import CONTROL_FLOW, X, switched
from graphs import Graph, shape

import glbackend as gb
from glbackend.models.runtime import Instruction

W = np.float32([[0.5, -0.3], [0.2, 0.4]])


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    """Makes a loop of a few dozen steps count as long."""
    monkeypatch.setattr("glbackend.models.runtime.control._MOST_UNROLLED", 20)
    monkeypatch.setattr("glbackend.transforms.scans._CALLS_A_ROUND", 12)


def recurrent_functions(place=lambda g, i: i):
    """h = tanh(h @ W + row) for each row of x, with lists, as Keras exports a recurrent layer."""
    graph, names = Graph(), ["i", "n", "h", "rows", "seen"]
    x = graph.input("x", -1, 1, 2)
    length = graph.GatherV2(graph.Shape(x), 0, 0)
    cond = graph.define("cond", names, lambda g, i, n, *_: [g.Less(i, n) + ":z:0"])

    def step(g, i, n, h, rows, seen):
        row = g.TensorListGetItem(rows, i, [1, 2]) + ":item:0"
        h = g.Tanh(g.Add(g.MatMul(h, W) + ":product:0", row) + ":z:0") + ":y:0"
        seen = g.TensorListSetItem(seen, place(g, i), h) + ":output_handle:0"
        return [g.Add(i, 1) + ":z:0", n, h, rows, seen]

    lists = graph.TensorListFromTensor(x, [1, 2]), graph.TensorListReserve([1, 2], length)
    body = graph.define("body", names, step)
    loop = graph.While(0, length, [[0.0, 0.0]], *lists, cond=cond, body=body)
    return graph, [graph.TensorListStack(f"{loop}:4", [1, 2])]


def recurrent_frame():
    """The same, with a frame and TensorArrays."""
    graph = Graph()
    x = graph.input("x", -1, 1, 2)
    length = graph.GatherV2(graph.Shape(x), 0, 0)
    attrs, order = {"dtype": "DT_FLOAT", "element_shape": shape(1, 2)}, graph.Range(0, length, 1)
    source, target = (graph.TensorArrayV3(length, tensor_array_name=n, **attrs) for n in "ab")
    filled = graph.TensorArrayScatterV3(source, order, x, f"{source}:1")
    reader, rows, writer, end = (
        graph.Enter(name, frame_name="rnn", is_constant=True)
        for name in (source, filled, target, length)
    )

    def step(i, h, flow):
        h = graph.Tanh(graph.Add(graph.MatMul(h, W), graph.TensorArrayReadV3(reader, i, rows)))
        return [graph.Add(i, 1), h, graph.TensorArrayWriteV3(writer, i, h, flow)]

    first = [0, [[0.0, 0.0]], f"{target}:1"]
    *_, flow = graph.while_frame("rnn", first, lambda i, *_: graph.Less(i, end), step)
    return graph, [graph.TensorArrayGatherV3(target, order, flow, **attrs)]


def states_of(x):
    states = [gb.zeros((1, 2))]
    for row in x:
        states.append(gb.tanh(states[-1] @ W + row))
    return gb.stack(states[1:])


def loaded(built, folder):
    graph, outputs = built
    return gb.load_model(graph.write(folder, outputs))


@pytest.mark.parametrize("build", [recurrent_functions, recurrent_frame])
def test_a_recurrent_loop_is_traced_once(build, tmp_path, rng, monkeypatch):
    model, x = loaded(build(), tmp_path), gb.tensor(rng.normal(size=(41, 1, 2)))
    seen, original = [], Instruction.execute
    monkeypatch.setattr(Instruction, "execute", lambda *a: seen.append(a[0]) or original(*a))
    np.testing.assert_allclose(model.predict(x), states_of(x), atol=1e-5)
    assert sum(item.label.startswith("MatMul") for item in seen) <= 4
    slopes = (gb.grad(lambda x, f=f: (f(x) ** 2).sum()) for f in (model.predict, states_of))
    np.testing.assert_allclose(gb.jit(next(slopes))(x), next(slopes)(x), atol=1e-4)


@pytest.mark.parametrize(
    "place, kept",
    [(lambda g, i: 0, [40]), (lambda g, i: g.FloorMod(i, 3) + ":z:0", [39, 40, 38])],
    ids=["the last", "a ring"],
)
def test_later_writes_replace_earlier_ones(place, kept, tmp_path, rng):
    model, x = loaded(recurrent_functions(place), tmp_path), rng.normal(size=(41, 1, 2))
    expected = np.zeros_like(x)
    expected[: len(kept)] = states_of(x).numpy()[kept]
    np.testing.assert_allclose(gb.jit(model.predict)(x), expected, atol=1e-5)


@pytest.mark.parametrize("build", [build for build in CONTROL_FLOW if build is not switched])
def test_loops_and_branches_run_under_jit(build, tmp_path):
    predict = gb.jit(loaded(build(), tmp_path).predict)
    for x, expected in zip([X, 10 * X], CONTROL_FLOW[build], strict=True):
        assert [y.tolist() for y in predict({"x": x}).values()] == expected


def test_a_loop_that_is_too_long_is_refused_at_once(tmp_path):
    graph = Graph()
    _, result = graph.while_frame(
        "loop",
        [0, graph.input("x", 2)],
        lambda i, _: graph.Less(i, 2_000_000_000),
        lambda i, x: [graph.Add(i, 1), graph.Neg(x)],
    )
    with pytest.raises(gb.LimitError, match="2000000000 iterations"):
        loaded((graph, [result]), tmp_path).predict(X)


def test_a_seeded_op_draws_anew_in_each_iteration(tmp_path):
    graph, names = Graph(), ["i", "drawn"]
    cond = graph.define("cond", names, lambda g, i, _: [g.Less(i, 3) + ":z:0"])

    def step(g, i, drawn):
        new = g.RandomUniform([2], seed=4) + ":output:0"
        return [g.Add(i, 1) + ":z:0", g.ConcatV2(drawn, new, 0) + ":output:0"]

    loop = graph.While(0, graph.input("x", 1), cond=cond, body=graph.define("body", names, step))
    model = gb.load_model(graph.write(tmp_path, [graph.Identity(f"{loop}:1")]))
    assert len(np.unique(model.predict([-1.0]).numpy())) == 7


def test_functions_that_each_call_the_next_twice_are_refused_at_load(tmp_path):
    graph = Graph()

    def twice(g, x):
        once = g.If(True, x, then_branch=inner, else_branch=inner) + ":output:0"
        return [g.If(True, once, then_branch=inner, else_branch=inner) + ":output:0"]

    inner = graph.define("last", ["x"], lambda g, x: [g.Neg(x) + ":y:0"])
    for number in range(28):
        inner = graph.define(f"f{number}", ["x"], twice)
    graph.If(True, graph.input("x", 1), then_branch=inner, else_branch=inner)
    with pytest.raises(gb.ModelError, match="more than 500000 nodes"):
        gb.load_model(graph.write(tmp_path))
