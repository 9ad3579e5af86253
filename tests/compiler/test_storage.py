"""What captures keep on the GPU: shared weights, half floats and donated arguments."""

from dataclasses import dataclass

import numpy as np
import pytest
from passes import checked_passes
from support import bytes_in_use

import glbackend as gb
import glbackend.numpy as gnp
from glbackend.common.dtypes import as_dtype


def test_captures_share_prepared_weights(rng):
    shapes = {"in": (64, 126), "out": (64, 126), "places": (64, 64), "filter": (64, 64, 3)}
    w = {name: gb.tensor(rng.normal(size=shape) / 8) for name, shape in shapes.items()}

    def block(x):
        length = x.shape[0]
        x = gb.conv1d((x + w["places"][:length])[None], w["filter"].T, 1, "same")[0]
        x = gb.softmax(x @ x.T) @ x
        return gb.relu(x @ (w["in"] * 0.5)) @ w["out"].T

    before, captured = bytes_in_use(), gb.jit(block)
    captured(np.ones((9, 64)))
    first = bytes_in_use() - before
    for length in range(10, 40):
        captured(np.ones((length, 64)))
    assert first > 0 and bytes_in_use() - before == first
    del captured
    assert bytes_in_use() == before


@pytest.mark.parametrize("is_array", [False, True])
def test_captures_share_what_they_make_from_equal_arrays(is_array, rng):
    w, scales = rng.normal(size=(64, 64)), rng.normal(size=64)
    w = w if is_array else gb.tensor(w)

    def layer(x):
        return x @ (w * scales) + scales

    before, captured = bytes_in_use(), gb.jit(layer)
    captured(np.ones((9, 64)))
    first = bytes_in_use() - before
    for rows in range(10, 15):
        captured(np.ones((rows, 64)))
    assert first > 0 and bytes_in_use() - before == first
    scales[0] += 1  # a new capture sees the array as it is now
    x = np.ones((16, 64))
    np.testing.assert_allclose(captured(x), x @ (np.asarray(w) * scales) + scales, atol=1e-4)
    del captured
    assert bytes_in_use() == before


@pytest.mark.parametrize("shape", [(64, 48), (61, 47)])
@pytest.mark.parametrize("rows", [1, 3])
def test_a_product_with_few_rows_reads_its_weight_where_it_lies(shape, rows, dispatch, rng):
    w = gb.tensor(rng.normal(size=shape))
    for product, depth in ((lambda x: x @ w, shape[0]), (lambda x: x @ w.T, shape[1])):
        x = rng.normal(size=(rows, depth))
        checked_passes(product, x)
        assert list(gb.trace(product, x).constants.values()) == [w.storage]


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_weight_on_the_host_is_moved_as_it_is_uploaded(dtype, no_programs):
    array = np.arange(60).reshape(3, 4, 5)
    w = gb.backend().upload_later(array, as_dtype(dtype))

    moved = gb.jit(lambda: gb.pad(w.transpose(2, 0, 1)[::-1, 1:], [[1, 2]] * 3, -7))()
    expected = np.pad(array.transpose(2, 0, 1)[::-1, 1:], (1, 2), constant_values=-7)
    np.testing.assert_array_equal(moved, expected)
    assert moved.dtype == dtype and gb.memory().programs == 0 and w.storage.buffer is None


def test_a_constant_can_be_read_and_kept_while_capturing():
    w, kept = gb.tensor([[1.0, 2.0], [3.0, 4.0]]), []

    def function(x):
        kept.append(gb.exp(w.T * 0) + w)
        return x * (w @ w).T[0, 1].item() + gb.zeros(5000).numpy()[0]

    assert gb.jit(function)(np.ones(1)).tolist() == [15]
    assert kept[0].tolist() == [[2, 3], [4, 5]]


def test_a_large_mask_is_computed_and_not_kept():
    def masked(x):
        places = gb.range(0, 200)
        return gb.where(places[:, None] >= places, x, 0)

    graph = gb.trace(masked, np.ones((200, 200)))
    assert len(graph.nodes) == 1 and max(value.size for value in graph.constants) == 200
    checked_passes(masked, np.ones((200, 200)))


def test_half_precision_halves_the_textures_and_keeps_sums_exact(dispatch, rng):
    arrays = [rng.normal(size=(256, 256)).astype(np.float32) / 16 for _ in range(3)]
    x, sizes, results = gb.tensor(rng.normal(size=(64, 256))), {}, {}

    def network(x):
        for array in arrays:
            x = gb.tanh(x @ array)
        return gb.sum(x, 1)

    for precision in ("float32", "float16"):
        before, captured = bytes_in_use(), gb.jit(network, precision=precision)
        results[precision] = captured(x).numpy()
        sizes[precision] = bytes_in_use() - before
        del captured
    assert sizes["float16"] == sizes["float32"] / 2
    assert results["float16"].dtype == np.float32
    assert 0 < np.abs(results["float16"] - results["float32"]).max() < 0.02
    many = gb.jit(lambda x: gb.sum(x) + 1, precision="float16")(np.full(300_001, 3.0))
    assert many.item() == 900_004


def test_half_precision_rounds_to_nearest_and_keeps_infinity_and_nan(dispatch, rng):
    special = [65504, 65519, -np.inf, np.inf, np.nan, 2049, 2051]
    x = np.concatenate([special, rng.normal(size=200) * 100]).astype(np.float32)
    through = gb.jit(lambda x, at: gb.gather(x * 1, at), precision="float16")
    np.testing.assert_array_equal(through(x, np.arange(x.size)).numpy(), x.astype(np.float16))


@pytest.mark.parametrize(
    "finish",
    [
        lambda y: y,
        gb.sigmoid,
        lambda y: gb.argmax(y, 1),
        lambda y: gb.where(y > 0, 1.0, 0.0),
        lambda y: gb.sum(y),
        lambda y: [y * n for n in range(6)][::-1],
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_half_precision_names_the_pass_that_overflows(finish, sign):
    w = gb.tensor(np.eye(8) / 1024)
    network = gb.jit(lambda x: finish(gb.square(x) * sign @ w), precision="float16")
    assert gb.tree_leaves(network(np.ones((4, 8))))[0].numpy() is not None
    result = gb.tree_leaves(network(np.full((4, 8), 441.78)))[0]  # nothing waits for the check
    for read in (result.numpy, (result + 1).numpy):
        with pytest.raises(gb.LimitError, match=r"pass Square.* size 195,1\d\d.*float32"):
            read()


def test_half_precision_does_not_round_what_it_only_copies():
    def picked(places, first, second):
        return gb.gather(gb.concat([gb.gather(places, first), places[::2]]), second)

    places, first = np.arange(10_001, 10_101, dtype=np.float32), np.arange(40)[::-1]
    arguments = places, first, np.arange(0, 90, 7)
    np.testing.assert_array_equal(
        gb.jit(picked, precision="float16")(*arguments), picked(*arguments)
    )


def test_half_precision_reports_a_constant_that_overflows():
    w = gb.tensor(np.eye(8) * 1e6)
    with pytest.raises(gb.LimitError, match=r"pass BatchMatMul.* reads a constant"):
        gb.jit(lambda x: x @ w, precision="float16")(np.ones((16, 8))).numpy()


def test_half_precision_reports_an_overflow_in_a_loop_or_an_unread_call():
    w = gb.tensor(np.eye(8))

    def step(x):
        return (x * 300) @ w

    looped = gb.jit(lambda x: gb.fori_loop(0, 40, lambda _, x: step(x), x), precision="float16")
    with pytest.raises(gb.LimitError, match="float16"):
        looped(np.ones((4, 8))).numpy()
    captured, x = gb.jit(step, precision="float16"), gb.ones((64, 8))
    before = bytes_in_use()
    for _ in range(40):
        x = captured(x)
    assert bytes_in_use() - before < 10 * x.size * 4 + 40 * 256  # it keeps only a few arguments
    with pytest.raises(gb.LimitError, match="read the results of each call"):
        x.numpy()


@pytest.mark.parametrize("length", [3, 8])
@pytest.mark.parametrize("source", ["computed", "argument", "constant"])
def test_half_precision_keeps_an_additive_mask_that_hides_a_whole_row(length, source):
    x = np.float32([[5, 5], *[[1, 2]] * (length - 1)])  # the first token is padding
    visible = np.tri(length, dtype=bool) & (np.arange(length) > 0)
    added = np.where(visible, 0, -1e9)

    def two_layers(x, visible, given):
        masks = {"computed": gb.where(visible, 0.0, -1e9), "argument": given, "constant": added}
        for _ in range(2):
            x = gb.softmax(x @ x.T + masks[source]) @ x
        return x[1:]

    got = gb.jit(two_layers, precision="float16")(x, visible, added)
    np.testing.assert_allclose(got, x[1:], rtol=0.01)


@pytest.mark.parametrize("exact", [False, True])
def test_half_precision_stores_a_chain_of_one_custom_kernel_unless_it_is_exact(exact):
    @dataclass(frozen=True)
    class ShiftProgram(gb.GPGPUProgram):
        variable_names = ("x",)
        user_code = "vec4 computeTexel(int texel) { return readXTexel(texel) + 1.0; }"
        output_shape: tuple[int, ...]
        exact: bool

    def chain(x):
        for _ in range(3):
            x = gb.backend().run_webgl_program(ShiftProgram(x.shape, exact), [x])
        return x

    graph = gb.trace(gb.jit(chain, precision="float16"), np.ones((8, 8)))
    assert [node.output.is_half for node in graph.nodes] == [not exact, not exact, False]


@pytest.mark.parametrize(
    "function",
    [gb.softmax, gb.layer_norm, lambda x: gb.cumsum(x, 1), gb.sum, lambda x: gb.abs(gb.rfft(x))],
)
def test_half_precision_never_rounds_a_kernel_s_statistics(function):
    graph = gb.trace(gb.jit(function, precision="float16"), np.ones((2, 4096)))
    assert len(graph.nodes) > 1
    assert not any(node.output.is_half for node in graph.nodes if node.is_program)


def test_half_precision_leaves_integers_and_a_kernel_s_own_values(rng):
    x = rng.permutation(5000).astype(np.float32) + 0.25
    values, places = gb.jit(lambda x: gb.topk(x, 5000), precision="float16")(x)
    np.testing.assert_array_equal(places.numpy(), np.argsort(-x))
    np.testing.assert_array_equal(values.numpy(), -np.sort(-x))


@pytest.mark.parametrize("start", [None, np.int32(3000)])
def test_half_precision_keeps_positions_and_frequencies(start):
    def encoded(x, start):
        places = gb.range(3000, 3200) if start is None else gb.range(0, 200, 1, "int32") + start
        return x + gb.sin(places[:, None] * gb.exp(gb.range(0, 32) * -0.3))

    x = np.zeros((200, 32), np.float32)
    got, want = (gb.jit(encoded, precision=p)(x, start).numpy() for p in ("float16", "float32"))
    np.testing.assert_allclose(got, want, atol=1e-3)


def test_half_precision_keeps_converted_integers_and_a_broadcast_rate():
    counted = gb.jit(lambda x: gnp.histogram(x, [0.0, 4000.5, 9e3])[0], precision="float16")
    assert counted(np.array([9, 4001, 7000])).tolist() == [1, 2]
    decayed = gb.jit(lambda x, step: x * gb.exp(-step), precision="float16")
    np.testing.assert_allclose(decayed(np.full(5, 1e9), np.float32(20)).numpy(), 2.061154, 1e-5)


def write(cache, update, at):
    return gb.dynamic_update_slice(cache, update, [at, *[1] * (cache.ndim - 1)])


@pytest.mark.parametrize(
    ("shape", "block"), [((9, 8), (1, 8)), ((9, 7), (2, 7)), ((9, 5, 6), (2, 3, 3)), ((9,), (2,))]
)
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_donated_cache_is_updated_in_place(shape, block, dtype, dispatch, rng):
    step = gb.jit(write, donate=0)
    want = gb.tensor(rng.normal(size=shape) * 99, dtype)
    cache = gb.tensor(want.numpy())
    texture = cache.storage.buffer
    for at in map(np.int32, (3, 0, 100, -2, 4)):
        update = gb.tensor(rng.normal(size=block) * 99, dtype)
        cache, want = step(cache, update, at), write(want, update, at)
        np.testing.assert_array_equal(cache.numpy(), want.numpy())
    assert cache.storage.buffer is texture


def test_writing_a_row_costs_the_same_whatever_the_cache_s_size():
    def work(rows):
        graph = gb.trace(
            gb.jit(write, donate=[0]), gb.zeros((rows, 64)), gb.ones((1, 64)), np.int32(5)
        )
        return sum(node.work.work for node in graph.nodes)

    assert work(8192) == work(128)


def test_a_donated_tensor_cannot_be_used_again():
    step = gb.jit(lambda tree, x: {"a": tree["a"] + x, "b": tree["b"]}, donate=(0,))
    a, b, x = (gb.tensor([1.0, 2.0, 3.0]) for _ in range(3))
    result = step({"a": a, "b": b}, x)
    assert result["a"].tolist() == [2, 4, 6] and result["b"].tolist() == x.tolist() == [1, 2, 3]
    for use in (a.numpy, lambda: b + 1, lambda: step({"a": a, "b": b}, x), gb.jit(lambda: a * 2)):
        with pytest.raises(gb.CaptureError, match="donated"):
            use()
    assert "<donated>" in repr(a)


def test_donation_never_changes_what_is_still_needed():
    row, at = gb.ones((1, 4)), np.int32(1)
    marked, blank = [[0] * 4, [1] * 4, [0] * 4], [[0] * 4] * 3

    def old_after_new(cache):
        new = write(cache, row, at)
        return new, cache + gb.sum(new)

    assert [r.tolist() for r in gb.jit(old_after_new, donate=0)(gb.zeros((3, 4)))] == [
        marked,
        [[4] * 4] * 3,
    ]
    for donate in (0, (0, 1)):
        twice, both = gb.zeros((3, 4)), gb.jit(lambda a, b: (write(a, row, at), b), donate=donate)
        assert [r.tolist() for r in both(twice, twice)] == [marked, blank]
    empty = gb.jit(lambda: gb.zeros((3, 4)))  # returns the capture's own constant
    assert (
        gb.jit(write, donate=0)(empty(), row, at).tolist() == marked and empty().tolist() == blank
    )


@pytest.mark.parametrize(
    "copy",
    [
        gb.clone,
        gb.Tensor.copy,
        gnp.array,
        lambda x: gnp.astype(x, "float32"),
        gb.jit(lambda x: x.T.T),
    ],
)
def test_a_copy_outlasts_the_donation_of_its_original(copy):
    step = gb.jit(write, donate=0)
    kept = copy(cache := gb.zeros((3, 4)))
    cache = step(cache, gb.ones((1, 4)), np.int32(1))
    texture = cache.storage.buffer
    assert kept.tolist() == [[0] * 4] * 3
    assert step(cache, gb.ones((1, 4)), np.int32(2)).storage.buffer is texture


def test_results_that_were_computed_once_are_donated_one_by_one():
    keys, values = gb.jit(lambda x: (x * 0, x * 0))(gb.ones((3, 4)))
    gb.jit(write, donate=0)(keys, gb.ones((1, 4)), np.int32(1))
    assert values.tolist() == [[0] * 4] * 3


def test_a_failed_call_keeps_its_donated_arguments():
    x = gb.ones(3)
    with pytest.raises(gb.ArgumentError, match="broadcast"):
        gb.jit(lambda x: x + gb.ones(4), donate=0)(x)
    assert x.tolist() == [1, 1, 1]


def test_bad_settings():
    with pytest.raises(gb.ArgumentError, match="precision must be one of float32, float16"):
        gb.jit(abs, precision="bfloat16")
    with pytest.raises(gb.ArgumentError, match="donate names argument 1"):
        gb.jit(abs, donate=1)(np.ones(2))


@pytest.mark.parametrize(
    "alias", [gb.Tensor.flatten, lambda t: gb.numpy.roll(t, 0), lambda t: t[:], gb.stop_gradient]
)
def test_donation_spares_the_tensors_that_share_its_memory(alias):
    cache = gb.tensor(np.zeros((3, 4)))
    other = alias(cache)
    assert gb.jit(write, donate=0)(cache, gb.ones((1, 4)), np.int32(1)).sum().item() == 4
    assert not other.numpy().any()


@pytest.mark.parametrize("draws", [False, True])
def test_an_interrupt_never_leaves_a_donated_tensor_readable_but_changed(draws, monkeypatch):
    step, row, at = gb.jit(write, donate=0), gb.ones((1, 4)), np.int32(1)
    cache, device = step(gb.tensor(np.zeros((3, 4))), 0 * row, at), gb.backend().device
    name = "submit" if draws else "acquire"
    real = getattr(device, name)

    def interrupted(*arguments):
        if draws:
            real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(device, name, interrupted)
        step(cache, row, at)
    if draws:
        with pytest.raises(gb.CaptureError, match="donated"):
            cache.numpy()
    else:
        assert not cache.numpy().any()


def test_a_long_run_of_texels_is_written_in_place(dispatch, rng):
    step = gb.jit(write, donate=0)
    for shape, block in (((40, 3001), (7, 3001)), ((50_000,), (20_001,))):
        want = gb.tensor(rng.normal(size=shape))
        cache = gb.tensor(want.numpy())
        for at in map(np.int32, (0, 13, 99_999)):
            update = gb.tensor(rng.normal(size=block))
            cache, want = step(cache, update, at), write(want, update, at)
            np.testing.assert_array_equal(cache.numpy(), want.numpy())


@pytest.mark.parametrize(("outer", "inner"), [(None, "float16"), ("float16", "float32")])
def test_a_nested_function_keeps_its_own_precision(outer, inner, rng):
    w, x = gb.tensor(rng.normal(size=(8, 8))), rng.normal(size=(3, 4, 8))
    alone = gb.jit(lambda x: gb.tanh(x @ w) @ w, precision=inner)
    exact = (gb.tanh(x @ w) @ w).numpy()
    assert (np.abs(alone(x).numpy() - exact).max() > 1e-4) == (inner == "float16")
    for nested in (lambda x: alone(x), gb.vmap(alone)):
        np.testing.assert_allclose(gb.jit(nested, precision=outer)(x), alone(x), atol=1e-5)
