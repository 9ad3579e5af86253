"""Loop, Scan and If: which of them are traced, and that the others still run."""

import numpy as np
import pytest
from onnx_graphs import agrees, assert_same, build, floats, load, reference

import glbackend as gb
from glbackend.models.runtime import Instruction

LENGTH = 23
YES, W, ROWS = np.array(True), floats(4, 4) / 2, floats(LENGTH, 1, 4)
NUMBERS = {name: np.int64(value) for name, value in [("zero", 0), ("one", 1), ("n", LENGTH)]}
WEIGHTS = {"w": W, "yes": YES, "start": floats(1, 4), "limit": np.float32(20), **NUMBERS}
CELL = "p = MatMul(h, w) q = Add(p, row) g = Tanh(q) out = Neg(g)"
STATE = "(int64 i, bool c, float[1, 4] h) => (bool d, float[1, 4] g, float[1, 4] out)"
COUNTED = {
    "for": f"""y, z = Loop(n, , start) <body = b {STATE} {{
        d = Identity(c) row = Gather(x, i) {CELL} }}>""",
    "while on a counter": f"""k, y, z = Loop(, yes, n, start) <body = b
        (int64 i, bool c, int64 j, float[1, 4] h)
        => (bool d, int64 left, float[1, 4] g, float[1, 4] out) {{
        left = Sub(j, one) d = Greater(left, zero) row = Gather(x, left) {CELL} }}>""",
    "scan": f"""y, z = Scan<num_scan_inputs=1, scan_input_directions=[1], scan_output_axes=[-1],
        scan_output_directions=[1], body = b (float[1, 4] h, float[1, 4] row)
        => (float[1, 4] g, float[1, 4] out) {{ {CELL} }}>(start, x)""",
}


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    """Makes a loop of a few dozen steps count as long."""
    monkeypatch.setattr("glbackend.models.runtime.control._MOST_UNROLLED", 20)
    monkeypatch.setattr("glbackend.transforms.scans._CALLS_A_ROUND", 12)


@pytest.fixture
def executed(monkeypatch):
    seen, original = [], Instruction.execute
    monkeypatch.setattr(Instruction, "execute", lambda *a: seen.append(a[0]) or original(*a))
    return seen


@pytest.mark.parametrize("name", COUNTED)
def test_a_counted_loop_is_traced_once(name, executed):
    message = build(COUNTED[name], {"x": ROWS}, "y z", weights=WEIGHTS)
    model, expected = load(message), reference(message, {"x": ROWS})
    assert_same(model.predict({"x": ROWS}), expected)
    assert sum(item.label.startswith("MatMul") for item in executed) <= 4
    assert_same(gb.jit(model.predict)({"x": ROWS}), expected)


def test_a_long_loop_has_the_gradient_of_its_steps():
    model = load(build(COUNTED["for"], {"x": ROWS}, "z", weights=WEIGHTS))

    def unrolled(w, x):
        h, total = WEIGHTS["start"], 0.0
        for row in x:
            h = gb.tanh(gb.matmul(h, w) + row)
            total -= h.sum()
        return total

    arguments = gb.tensor(W), gb.tensor(ROWS)
    found = gb.jit(gb.grad(lambda w, x: model.apply({"w": w}, x).sum(), (0, 1)))(*arguments)
    for got, want in zip(found, gb.grad(unrolled, (0, 1))(*arguments), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4)


def long_loop(state, step, after=""):
    """A loop of LENGTH steps. `state` has the type and the first value of each thing it carries."""
    olds = "".join(f", {kind} old{k}" for k, (kind, _) in enumerate(state))
    news = "".join(f", {kind} new{k}" for k, (kind, _) in enumerate(state))
    firsts, lasts = ", ".join(v for _, v in state), ", ".join(f"last{k}" for k in range(len(state)))
    graph = f"b (int64 i, bool c{olds}) => (bool d{news}) {{ d = Identity(c) {step} }}"
    return f"{lasts} = Loop(n, , {firsts}) <body = {graph}> {after or 'y = Identity(last0)'}"


VECTOR = "float[?]"
UNUSUAL = {
    "a state that grows": long_loop([(VECTOR, "x")], "new0 = Concat<axis=0>(old0, x)"),
    "a sequence": "s = SequenceConstruct(x) "
    + long_loop(
        [("seq(float[?])", "s")],
        "new0 = SequenceInsert(old0, x)",
        "y = ConcatFromSequence<axis=0>(last0)",
    ),
    "a counter that is a size afterwards": long_loop(
        [(VECTOR, "x"), ("int64[1]", "ones")],
        "new0 = Neg(old0) new1 = Add(old1, ones)",
        "y = Tile(last0, last1)",
    ),
    "other integers that are a size afterwards": long_loop(
        [(VECTOR, "x"), ("int64[1]", "ones")],
        "new0 = Neg(old0) new1 = Max(old1, i)",
        "y = Tile(last0, last1)",
    ),
    "a size that follows from the counter": long_loop(
        [(VECTOR, "x")],
        "r = Range(zero, i, one) t = ReduceSum(r) f = Cast<to=1>(t) new0 = Add(old0, f)",
    ),
    "a product of the counter past int32": long_loop(
        [(VECTOR, "x")], "m = Mul(i, big) r = Mod(m, n) f = Cast<to=1>(r) new0 = Add(old0, f)"
    ),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_loops_also_run_under_jit(name):
    weights = {**NUMBERS, "ones": np.int64([1]), "big": np.int64(2**30 + 1)}
    x = np.float32([1, 2])
    message = build(UNUSUAL[name], {"x": x}, weights=weights)
    assert_same(gb.jit(load(message).predict)({"x": x}), reference(message, {"x": x}))


def test_an_index_past_the_end_of_a_long_loops_input_is_an_error():
    model = load(build(COUNTED["for"], {"x": ROWS}, "y z", weights=WEIGHTS))
    with pytest.raises(gb.ArgumentError, match=f"index {LENGTH - 1} of Gather"):
        model.predict(ROWS[:-1])


def test_a_traced_step_draws_what_an_unrolled_one_does(monkeypatch):
    step = "b (i, c) => (d, r) { d = Identity(c) r = RandomUniformLike<seed=1.0>(x) }"
    message = build(f"y = Loop(n) <body = {step}>", {"x": W}, weights=NUMBERS)
    traced = load(message).predict(W).numpy()
    monkeypatch.setattr("glbackend.models.runtime.control._MOST_UNROLLED", 10**9)
    assert np.array_equal(traced, load(message).predict(W))


DOUBLING = """y, z = Loop(most, yes, x, zero) <body = b (int64 i, bool c, float[2] v, int64 k)
    => (bool d, float[2] u, int64 m) { u = Add(v, v) m = Add(k, i)
    total = ReduceSum<keepdims=0>(u) d = Less(total, limit) }>"""


def test_a_loop_that_data_ends_runs_under_jit_and_vmap(executed):
    starts = np.float32([[1, 2], [0.01, 0], [30, 0]])
    message = build(DOUBLING, {"x": starts[0], "most": np.array(0)}, "y z", weights=WEIGHTS)
    model = load(message)
    jitted = gb.jit(model.predict)
    for number, (x, most) in enumerate(zip(starts[[0, 1, 1, 2]], [9, 99, 3, 0], strict=True)):
        executed.clear()
        inputs = {"x": x, "most": np.array(most)}
        for predict in (model.predict, jitted):
            assert_same(predict(inputs), reference(message, inputs))
        assert not number or not executed
    mapped = gb.vmap(lambda x: model.predict([x, 99])["y"])(starts)
    np.testing.assert_allclose(mapped, [[8, 16], [20.48, 0], [60, 0]], rtol=1e-6)


def test_a_count_that_is_an_input_is_refused_before_the_loop_starts():
    body = "y = Loop(n, , x) <body = b (i, c, v) => (d, u) { d = Identity(c) u = Neg(v) }>"
    model = load(build(body, {"x": W, "n": np.array(0)}))
    assert np.array_equal(model.predict([W, 3]), -W)
    with pytest.raises(gb.LimitError, match="1000000"):
        model.predict([W, 2_000_000_000]).numpy()


SIDES = """total = ReduceSum<keepdims=0>(x) big = Greater(total, limit)
    y = If(big) <then_branch = t () => (a) {{ a = Log(x) }}, else_branch = e () => (b) {{ {} }}>"""


def test_a_branch_on_data_runs_under_jit_with_the_gradient_of_its_side():
    model = load(build(SIDES.format("b = Mul(x, x)"), {"x": floats(2)}, weights=WEIGHTS))
    slope = gb.jit(gb.grad(lambda x: model.predict(x).sum()))
    np.testing.assert_allclose(slope(np.float32([20, 10])), [0.05, 0.1], rtol=1e-5)
    assert slope(np.float32([0, -3])).tolist() == [0, -6]


def test_sides_of_different_shapes_run_but_not_under_jit():
    x = floats(2)
    model = agrees(SIDES.format("b = Concat<axis=0>(x, x)"), {"x": x}, weights=WEIGHTS)
    with pytest.raises(gb.CaptureError, match=r"If node y: it depends on data.*must agree"):
        gb.jit(model.predict)(x)
