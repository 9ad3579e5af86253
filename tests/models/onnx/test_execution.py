"""How ONNX models run: captures, fused ops, gradients, and integers that the GPU cannot hold."""

import ml_dtypes
import numpy as np
import pytest
from onnx_graphs import agrees, assert_same, build, floats, load, reference
from onnx_samples import SAMPLES, classifier, encoder, loops

import glbackend as gb
from glbackend import ops
from glbackend.models.runtime import Instruction

X = floats(2, 3, 6, 6)


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` returns a list that grows with each call of that function."""

    def watch(owner, name):
        seen, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: seen.append(a[0]) or original(*a, **k))
        return seen

    return watch


@pytest.mark.parametrize("name", SAMPLES)
def test_every_way_of_running_agrees(name):
    message, inputs = SAMPLES[name]()
    model, expected = load(message), reference(message, inputs)
    for _ in range(3):  # eager, capturing and replayed stages
        assert_same(model.predict(inputs), expected)
    assert_same(model.apply(model.trainable_weights, inputs), expected)


def test_loops_and_branches_follow_each_input():
    message, _ = loops()
    model = load(message)
    for start, flip in [(1, True), (1, False), (0.1, True), (30, False), (1, True), (1, False)]:
        inputs = {"x": np.float32([start, start]), "flip": np.array(flip)}
        assert_same(model.predict(inputs), reference(message, inputs))


def test_each_side_of_a_branch_is_captured_with_the_shapes_around_it(calls):
    body = """shape = Shape(x) flat = Flatten<axis=0>(x)
        y = If(flag) <then_branch = t () => (a) { n = Neg(flat) a = Reshape(n, shape) },
            else_branch = e () => (b) { b = Abs(flat) }>"""
    model, x = load(build(body, {"x": X, "flag": np.array(True)})), floats(1, 1, 2, 3)
    for flag in (True, False):
        model.predict([x, flag])
    executed = calls(Instruction, "execute")
    assert np.array_equal(model.predict([x * 2, True]), -2 * x)
    assert np.array_equal(model.predict([x * 2, False]), abs(2 * x).reshape(1, 6))
    assert not executed


def test_a_static_model_is_captured_whole_and_works_under_jit(calls):
    model, expected = load(classifier()), reference(classifier(), {"x": X})["y"]
    model.predict(X * 0)
    executed = calls(Instruction, "execute")
    np.testing.assert_allclose(model.predict(X), expected, rtol=1e-4)
    assert not executed
    np.testing.assert_allclose(gb.jit(model.predict)(X), expected, rtol=1e-4)


def test_inner_values_can_be_asked_for():
    message = classifier()
    model = load(message)
    message.graph.output[0].name = "features"
    assert_same(model.predict({"x": X}, "features"), reference(message, {"x": X}))
    with pytest.raises(gb.ArgumentError, match="try 'features'"):
        model.predict(X, "feature")


def test_an_initializer_that_is_an_input_may_be_fed():
    x, w = floats(3), floats(3, seed=1)
    model = load(build("y = Mul(x, w)", {"x": x, "w": w}, weights={"w": w}))
    assert np.array_equal(model.predict(x), x * w)
    assert np.array_equal(model.predict({"x": x, "w": x})["y"], x * x)


def test_training_changes_the_learned_weights_and_lowers_the_loss():
    model = load(classifier())
    weights = model.trainable_weights
    assert set(weights) == {"filter", "bias", "gamma", "beta", "dense", "offset"}
    step = gb.jit(gb.value_and_grad(lambda w: -gb.log(model.apply(w, X)[:, 2]).mean()))
    before, gradients = step(weights)
    model.weights = {name: weights[name] - 1e-3 * gradients[name] for name in weights}
    drop = before.item() + np.log(model.predict(X).numpy()[:, 2]).mean()
    slope = sum((gradient.numpy() ** 2).sum() for gradient in gradients.values())
    assert drop == pytest.approx(1e-3 * slope, rel=0.05)


def test_gradients_pass_through_loops_and_branches():
    model = load(loops()[0])
    gradient = gb.grad(lambda x: model.predict([x, True])[0].sum())(gb.tensor([1.0, 2]))
    assert gradient.tolist() == [-2 * (8 + 2), -2 * (8 + 6)]


@pytest.mark.parametrize("op", ["ReduceL2<axes=[2]>", "GlobalLpPool", "LpPool<kernel_shape=[2]>"])
def test_the_norm_of_zeros_has_a_gradient_of_zero(op):
    x = np.float32([[[0, 0], [3, -4]]])
    model = agrees(f"y = {op}(x)", {"x": x}, opset=17)
    gradient = gb.grad(lambda x: model.predict(x).sum())(gb.tensor(x))
    np.testing.assert_allclose(gradient, [[[0, 0], [0.6, -0.8]]], atol=1e-5)


def test_pieces_reach_the_fused_ops(calls):
    message, inputs = encoder()
    seen = [calls(ops, name) for name in ("layer_norm", "attention", "gelu")]
    assert_same(load(message).predict(inputs), reference(message, inputs))
    assert list(map(len, seen)) == [1, 1, 1]


def test_pieces_with_other_numbers_are_not_fused(tmp_path):
    message, inputs = encoder()
    model = load(message)
    model.weights = {"two": 4.0, "half": 0.25}
    assert_same(model.predict(inputs), reference(model.save(tmp_path), inputs))


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize(
    "guard", ["w = Identity(p)", "bad = IsNaN(p) w = Where(bad, zero, p)"], ids=["plain", "guarded"]
)
def test_masks_of_minus_infinity_or_the_lowest_float(hidden, guard):
    body = f"s = MatMul(x, x) m = Add(s, mask) p = Softmax(m) {guard} y = MatMul(w, x)"
    mask = np.float32([[0, hidden, hidden], [0, 0, 0], [hidden] * 3])
    agrees(body, {"x": floats(2, 3, 3), "mask": mask}, weights={"zero": np.float32(0)})


def test_an_empty_cache_joins_anything():
    inputs = {"past": floats(1, 2, 0, 4), "x": floats(3, 2, 1, 4)}
    model = load(build("y = Concat<axis=2>(past, x)", inputs))
    assert np.array_equal(model.predict(inputs)["y"], inputs["x"])


def test_an_index_out_of_range_is_an_error_also_in_a_replay():
    message, inputs = encoder()
    model = load(message)
    model.predict(inputs)
    with pytest.raises(gb.ArgumentError, match="index 40 of Gather node e is out of range"):
        model.predict({"ids": inputs["ids"] + 1})


@pytest.mark.parametrize(
    "body",
    [
        "y = Mul(x, x)",
        "s = Mul(x, k) y = ReduceSum(s)",
        "y = Pow(x, two)",
        "y = MatMul(x, x)",
        "f = Cast<to=1>(x) g = Mul(f, f) y = Cast<to=7>(g)",
        "y = Add(x, nearly)",
    ],
)
def test_a_value_that_needs_64_bits_is_an_error(body):
    numbers = {"k": 2**14, "two": 2, "nearly": 2**31 - 99}
    weights = {name: np.int64(value) for name, value in numbers.items()}
    model = agrees(body, {"x": np.array([3, -5])}, weights=weights)
    with pytest.raises(gb.LimitError, match="int32"):
        model.predict(np.array([70000, 70000]))


def test_wide_constants_work_where_the_result_fits():
    body = "low = Min(x, top) big = Mul(low, factor) y = Div(big, factor)"
    weights = {"top": np.int64(2**63 - 1), "factor": np.int64(2**40)}
    model = agrees(body, {"x": np.array([3, -5])}, weights=weights)
    assert [model.predict([n, 1]).tolist() for n in range(3)] == [[n, 1] for n in range(3)]


@pytest.mark.parametrize("size", [3, 200])
@pytest.mark.parametrize(
    "body",
    [
        'a = ScatterElements<reduction="min">(x, i, low)'
        ' y = ScatterElements<reduction="max">(a, i, x)',
        "a = Where(odd, low, x) y = ArgMax(a)",
        "a = Where(odd, low, x) y, z = TopK(a, one)",
        "a = Pad(x, ones, lowest) b = Tile(a, one) c = Transpose(b) y = ReduceMax(c)",
        "a = Expand(lowest, shape) y = Max(a, x)",
    ],
)
def test_the_lowest_int64_works_as_a_starting_value(body, size):
    start = "shape = Shape(x) low = ConstantOfShape<value=int64[1] {-9223372036854775808}>(shape)"
    places = np.arange(size)
    weights = {"i": places // 2, "odd": places % 2 > 0, "lowest": np.int64(-(2**63))}
    weights |= {"one": np.int64([1]), "ones": np.int64([1, 1])}
    agrees(f"{start} {body}", {"x": places * 7 % 11 - 20}, weights=weights)


@pytest.mark.parametrize("signed, unsigned, bits", [(7, 13, 64), (6, 12, 32)])
@pytest.mark.parametrize(
    "mask", ["", 'm = BitShift<direction="RIGHT">(ones, n) mask = BitwiseNot(m)'], ids=["0", "1"]
)
def test_negative_numbers_shift_as_pytorch_exports_it(signed, unsigned, bits, mask):
    body = f"""{mask} u = Cast<to={unsigned}>(x) below = Less(x, zero)
        r = BitShift<direction="RIGHT">(u, n) filled = BitwiseOr(r, mask)
        a = Cast<to={signed}>(filled) b = Cast<to={signed}>(r) y = Where(below, a, b)
        l = BitShift<direction="LEFT">(u, n) z = Cast<to={signed}>(l)"""
    x, kind = np.array([5, -5, -(2**29), 0], f"int{bits}"), np.dtype(f"uint{bits}").type
    weights = {"n": kind(2), "zero": x.dtype.type(0), "ones": kind(2**bits - 1)}
    weights |= {} if mask else {"mask": kind(3 << bits - 2)}
    model = agrees(body, {"x": x}, "y z", weights=weights)
    assert gb.jit(model.predict)(x)["y"].tolist() == (x >> 2).tolist()


def test_a_float64_input_that_float32_cannot_hold_is_an_error():
    model = agrees("y = Log(x)", {"x": np.array([1e30, np.inf])})
    with pytest.raises(gb.LimitError, match=r"'x' holds 1e\+300"):
        model.predict(np.array([1e300]))


@pytest.mark.parametrize("body", ["y = Exp(x)", "y = Pow(x, x)", "y = Mul(x, k)"])
def test_a_float64_result_that_float32_cannot_hold_is_an_error(body):
    model = agrees(body, {"x": np.array([2.0, np.inf])}, weights={"k": np.array(1e37)})
    with pytest.raises(gb.LimitError, match="too large for float32"):
        model.predict(np.array([2.0, 100.0]))
    with pytest.raises(gb.LimitError, match="too large for float32"):
        gb.jit(model.predict)(np.array([2.0, 100.0])).numpy()


@pytest.mark.parametrize("code, name", [(10, "float16"), (16, "bfloat16"), (19, "float8_e5m2")])
def test_a_cast_rounds_as_its_type_does(code, name, rng):
    x = np.float32([*rng.normal(size=200) * 10 ** rng.uniform(-9, 6, 200), 2049, np.nan, -np.inf])
    model = load(build(f"y = Cast<to={code}, saturate=0>(x)", {"x": x}))
    with np.errstate(over="ignore"):
        expected = x.astype(getattr(ml_dtypes, name, name)).astype(np.float32)
    np.testing.assert_array_equal(model.predict(x), expected)
    assert gb.grad(lambda x: model.predict(x).sum())(gb.tensor([0.1, 3.3])).tolist() == [1, 1]


def test_random_ops_draw_afresh_unless_seeded():
    x = np.zeros(2000, np.float32)
    body = "y = RandomNormalLike<mean=3.0>(x) z = RandomUniformLike<seed=1.0, high=2.0>(x)"
    model = load(build(body, {"x": x}, "y z"))
    *_, one, other = [{k: v.numpy() for k, v in model.predict(x).items()} for _ in range(4)]
    assert (one["y"].mean(), one["z"].mean()) == pytest.approx((3, 1), abs=0.1)
    assert not np.array_equal(one["y"], other["y"]) and np.array_equal(one["z"], other["z"])
    assert np.array_equal(*(model.apply({}, x, seed=5)["y"] for _ in range(2)))


@pytest.mark.parametrize("own, seed", [("<seed=1.0>", None), ("", 5)])
def test_a_seeded_op_draws_anew_in_each_iteration(own, seed):
    inner = f"b (i, c) => (d, r) {{ d = Identity(c) r = RandomUniformLike{own}(x) }}"
    outer = f"a (j, e) => (f, s) {{ f = Identity(e) s = Loop(n) <body = {inner}> }}"
    x = floats(2)
    model = load(build(f"y = Loop(n) <body = {outer}>", {"x": x}, weights={"n": np.int64(3)}))
    drawn = model.apply({}, x, seed=seed).numpy()
    assert len(np.unique(drawn)) == drawn.size == 18
    assert np.array_equal(model.apply({}, x, seed=seed), drawn)


@pytest.mark.parametrize("condition", ['""', "yes"])
def test_a_loop_that_is_too_long_is_refused_at_once(condition, calls):
    step = "b (i, c, v) => (d, w) { d = Identity(c) w = Neg(v) }"
    body = f"y = Loop(n, {condition}, x) <body = {step}>"
    model = load(build(body, {"x": X}, weights={"n": np.int64(2e9), "yes": np.array(True)}))
    executed = calls(Instruction, "execute")
    with pytest.raises(gb.LimitError, match="2000000000 iterations, past the limit"):
        model.predict(X)
    assert len(executed) < 9


def test_a_count_without_bound_is_fine_if_the_condition_ends_the_loop():
    body = "y = Loop(n, yes, x) <body = b (i, c, v) => (d, w) { d = Less(i, two) w = Neg(v) }>"
    weights = {"n": np.int64(2**63 - 1), "yes": np.array(True), "two": np.int64(2)}
    assert np.array_equal(load(build(body, {"x": X}, weights=weights)).predict(X), -X)


def test_a_loop_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr("glbackend.models.runtime.flow.MAX_ITERATIONS", 20)
    with pytest.raises(gb.LimitError, match="does not end within 20"):
        load(loops()[0]).predict([np.float32([-1, -1]), True])


def test_a_network_after_a_host_op_is_captured_the_first_time(calls):
    body = "kept = Compress<axis=0>(x, keep) product = MatMul(kept, w) y = Relu(product)"
    inputs = {"x": floats(3, 16), "keep": np.array([True, False, True])}
    model, executed = (
        agrees(body, inputs, weights={"w": floats(16, 16)}),
        calls(Instruction, "execute"),
    )
    model.predict(inputs)
    assert [item.label for item in executed] == ["Compress node kept"]
