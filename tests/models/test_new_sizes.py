"""Models that compute with their own shapes, at one size after another."""

import pickle

import numpy as np
import pytest
from graphs import Graph
from onnx_graphs import assert_same, build, floats, load, reference

import glbackend as gb

LENGTHS = (8, 12, 16, 9, 20, 3, 1, 13, 64, 7, 2, 33)
WEIGHTS = {name: np.array(value) for name, value in {"zero": 0, "one": 1, "two": 2}.items()}
WEIGHTS |= {"first": np.array([0]), "second": np.array([1]), "rest": np.array([-1])}
WEIGHTS |= {"w": floats(4, 4), "table": floats(200, 4), "half": np.float32(0.5)}
WEIGHTS |= {"stretch": np.float32([1.5, 1]), "pads": np.array([2, 0, 1, 0])}
LENGTH = "s = Shape(x) n = Gather(s, zero) "
BODIES = {
    "a reshape": """m = Mul(n, two) v = Unsqueeze(m, first) t = Concat<axis=0>(v, rest)
        r = Reshape(x, t) y = Softmax(r)""",
    "positions": "p = Range(zero, n, one) e = Gather(table, p) a = Add(x, e) y = MatMul(a, w)",
    "a mask": """v = Unsqueeze(n, first) t = Concat<axis=0>(v, v)
        c = ConstantOfShape<value=float[1] {1}>(t) m = Trilu<upper=0>(c) y = MatMul(m, x)""",
    "a slice": "h = Div(n, two) v = Unsqueeze(h, first) r = Slice(x, v, rest, first) y = Neg(r)",
    "a scale": "f = Cast<to=1>(n) r = Pow(f, half) y = Div(x, r)",
    "padding to a multiple": """odd = Mod(n, two) v = Unsqueeze(odd, first)
        p = Concat<axis=0>(first, first, v, first) r = Pad(x, p) y = Neg(r)""",
    "an expansion": """o = Equal(s, one) t = Where(o, two, s) r = ReduceSum(x, second)
        y = Expand(r, t)""",
    "a cubic resize": 'y = Resize<mode="cubic">(x, , stretch)',
    "a nearest resize": 'y = Resize<mode="nearest">(x, , stretch)',
    "padding with edges": 'y = Pad<mode="edge">(x, pads)',
    "a recurrent layer": """t = Unsqueeze(x, second) u = Unsqueeze(w, first)
        y = RNN<hidden_size=4, direction="reverse">(t, u, u)""",
    "a returned size": "y = Mul(s, n)",
    "a size from data": """m = ReduceMax<keepdims=0>(x) c = Ceil(m) k = Cast<to=7>(c) a = Abs(k)
        e = Add(a, n) p = Range(zero, e, one) g = Gather(table, p) y = MatMul(g, w)""",
    "a branch": """limit = Constant<value_int=10>() c = Greater(n, limit) y = If<
        then_branch = a () => (float[?, 4] p) { p = Neg(x) },
        else_branch = b () => (float[?, 4] q) { q = MatMul(x, w) }>(c)""",
}


def captures_during(predict, lengths):
    before = gb.memory().captures
    for length in lengths:
        predict(length)
    return gb.memory().captures - before


@pytest.mark.parametrize("kind", BODIES)
def test_an_onnx_model_agrees_at_every_size_and_is_seldom_recorded(kind):
    message = build(LENGTH + BODIES[kind], {"x": floats(1, 4)}, weights=WEIGHTS)
    model = load(message)

    def predict(length):
        inputs = {"x": floats(length, 4)}
        assert_same(model.predict(inputs), reference(message, inputs))

    captures_during(predict, LENGTHS)
    assert captures_during(predict, range(68, 124, 4)) <= 3


def test_an_index_that_a_later_size_puts_out_of_range_is_reported():
    model = load(build(LENGTH + BODIES["positions"], {"x": floats(1, 4)}, weights=WEIGHTS))
    for length in (132, 136, 140, 200):
        model.predict(floats(length, 4)).numpy()
    with pytest.raises(gb.ArgumentError, match=r"index 203 .* out of range"):
        model.predict(floats(204, 4)).numpy()


def test_a_tensorflow_graph_agrees_at_every_size_and_is_seldom_recorded(tmp_path):
    graph = Graph()
    x = graph.input("x", -1, 4)
    length = graph.StridedSlice(graph.Shape(x), [0], [1], [1], shrink_axis_mask=1)
    pairs = graph.Reshape(x, graph.Pack(graph.Mul(length, 2), 2, axis=0))
    y = graph.RealDiv(pairs, graph.Cast(length, SrcT="DT_INT32", DstT="DT_FLOAT"))
    model = gb.load_model(graph.write(tmp_path, [y]))

    def predict(length):
        given = floats(length, 4)
        np.testing.assert_allclose(model.predict(given), given.reshape(-1, 2) / length, rtol=1e-6)

    captures_during(predict, LENGTHS)
    assert captures_during(predict, range(68, 124, 4)) == 0


def test_a_model_that_has_seen_many_sizes_can_be_pickled_and_given_new_weights():
    model = load(build(LENGTH + BODIES["positions"], {"x": floats(1, 4)}, weights=WEIGHTS))
    for length in (4, 8, 12):
        model.predict(floats(length, 4))
    wanted = pickle.loads(pickle.dumps(model)).predict(floats(16, 4)).numpy()
    model.weights = {**model.weights, "w": model.weights["w"] * 2}
    np.testing.assert_array_equal(model.predict(floats(16, 4)), 2 * wanted)
