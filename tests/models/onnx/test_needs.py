"""What an op needs on the host ends a stage, and nothing else does."""

import numpy as np
import pytest
from onnx_graphs import agrees, build, floats, load

import glbackend as gb
from glbackend.models.runtime import Instruction

X, N = floats(2, 3), np.array(2)
WEIGHTS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "four": np.int64(4),
    "yes": np.array(True),
    "limit": np.float32(1e3),
    "wide": np.int64([5, 2**40, 7]),
}
SUMMED = "r = Range(zero, {}, one) t = ReduceSum<keepdims=0>(r) f = Cast<to=1>(t) u = Add(v, f)"
CARRYING = "b (int64 i, bool c, float[?, 3] v) => (bool d, float[?, 3] u)"
WAITING = {
    "a size in a counted loop": f"""y = Loop(four, , x) <body = {CARRYING} {{
        d = Identity(c) {SUMMED.format("n")} }}>""",
    "the counter as a size, in a loop that data ends": f"""y = Loop(n, , x) <body = {CARRYING} {{
        d = Identity(c) {SUMMED.format("i")} }}>""",
    "a state that grows, in a loop that data ends": f"""y = Loop(n, , x) <body = {CARRYING} {{
        d = Identity(c) u = Concat<axis=0>(v, x) }}>""",
    "a size in a known branch": f"""y = If(yes) <then_branch = a () => (u) {{
        v = Neg(x) {SUMMED.format("n")} }}, else_branch = e () => (w) {{ w = Neg(x) }}>""",
    "a size in a branch on data, in a loop": f"""y = Loop(four, , x) <body = {CARRYING} {{
        d = Identity(c) big = Greater(n, one) u = If(big) <then_branch = a () => (p) {{
        {SUMMED.format("n").replace("u =", "p =")} }}, else_branch = e () => (w) {{ w = Neg(v) }}>
        }}>""",
    "a table of 64-bit integers": """g = Gather(wide, n) f = Cast<to=1>(g) y = Add(x, f)""",
}


@pytest.mark.parametrize("name", WAITING)
def test_it_runs_between_stages_and_is_named_under_jit(name):
    model = agrees(WAITING[name], {"x": X, "n": N}, weights=WEIGHTS)
    with pytest.raises(gb.CaptureError, match=r"(Loop|If|Gather) node .*outside jit"):
        gb.jit(model.predict)([X, N])


def test_only_the_node_that_needs_a_value_runs_again(monkeypatch):
    body = "a = Exp(x) b = Reshape(a, sizes) s = Shape(x) y = Reshape(b, s)"
    inputs = {"x": X, "sizes": np.int64([3, 2])}
    model = agrees(body, inputs)
    model.predict(inputs)
    seen, original = [], Instruction.execute
    monkeypatch.setattr(Instruction, "execute", lambda *a: seen.append(a[0]) or original(*a))
    np.testing.assert_allclose(model.predict(inputs)["y"], np.exp(X), rtol=1e-5)
    assert list(map(str, seen)) == ["Reshape node b"]


@pytest.mark.parametrize(
    "body",
    [
        "y = Dropout(x, , yes)",
        "y = Loop(four) <body = b (i, c) => (d, r) { d = Identity(c) r = RandomNormalLike(x) }>",
    ],
)
def test_a_draw_without_a_seed_is_never_replayed(body):
    x = floats(64)
    model = load(build(body, {"x": x}, weights=WEIGHTS))
    assert len({model.predict(x).numpy().tobytes() for _ in range(4)}) == 4
