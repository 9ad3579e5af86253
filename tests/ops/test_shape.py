"""Slicing, joining, padding and the other ops that only move elements."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_array_equal

import glbackend as gb

SHAPES = array_shapes(min_dims=1, max_dims=4, min_side=0, max_side=5)


def numbered(*shape, start=1):
    return np.arange(start, start + np.prod(shape), dtype=np.float32).reshape(shape)


def gradient_of(function, x):
    return gb.grad(lambda x: function(x).sum())(gb.tensor(x, "float32")).numpy()


def assert_same(got, want):
    assert_array_equal(got.numpy(), want, strict=True)


@given(SHAPES, st.data())
def test_concat_undoes_split(shape, data):
    x, axis = numbered(*shape), data.draw(st.integers(-len(shape), len(shape) - 1))
    cuts = sorted(data.draw(st.lists(st.integers(0, shape[axis]), max_size=4)))
    parts = gb.split(x, np.diff([0, *cuts, shape[axis]]), axis)
    for got, want in zip(parts, np.split(x, cuts, axis), strict=True):
        assert_same(got, want)
    assert_same(gb.concat(parts, axis), x)


@given(SHAPES, st.sampled_from(["constant", "reflect", "symmetric"]), st.data())
def test_padding_and_its_gradient_match_numpy(shape, mode, data):
    widths = [3 if mode == "constant" else max(0, n - (mode == "reflect")) for n in shape]
    paddings = [data.draw(st.tuples(st.integers(0, n), st.integers(0, n))) for n in widths]

    def pad(x):
        return gb.pad(x, paddings) if mode == "constant" else gb.mirror_pad(x, paddings, mode)

    x = numbered(*shape)
    want = np.pad(x, paddings, mode)
    assert_same(pad(x), want)
    copies = np.bincount(want.astype(int).ravel(), minlength=x.size + 1)[1:]
    assert_array_equal(gradient_of(pad, x).ravel(), copies)


@pytest.mark.parametrize("count", [17, 33, 65])
@pytest.mark.parametrize("width", [3, 4])
def test_more_inputs_than_texture_units(count, width):
    parts = [numbered(2, width, start=10 * index) for index in range(count)]
    assert_same(gb.concat(parts, 1), np.concatenate(parts, 1))
    assert_same(gb.stack(parts), np.stack(parts))


@pytest.mark.usefixtures("no_programs")
def test_concat_shares_programs_across_shapes_and_counts():
    before = gb.memory().programs
    for count in range(2, 30):
        gb.concat([numbered(2, count)] * count, 1)
    assert gb.memory().programs - before <= 9  # 2 to 4 inputs, read in one of three ways


def test_joining_promotes_dtypes():
    assert_same(gb.concat([[True], [2], [0.5]]), np.float32([1, 2, 0.5]))
    assert_same(gb.stack([1, 2.5, 1j]), np.complex64([1, 2.5, 1j]))
    assert_same(gb.stack([16777217, True]), np.int32([16777217, 1]))
    assert_array_equal(gradient_of(lambda x: gb.concat([x, [1, 2], x]), [3]), [2])


MOVES = {
    "slice": (lambda x: gb.slice(x, 1), lambda x: x[1:]),
    "reverse": (gb.reverse, np.flip),
    "tile": (lambda x: gb.tile(x, [2, 3]), lambda x: np.tile(x, [2, 3])),
    "concat": (lambda x: gb.concat([x, x[:, 1:]], 1), lambda x: np.hstack([x, x[:, 1:]])),
    "stack": (lambda x: gb.stack(gb.unstack(x), 1), np.transpose),
    "gather": (lambda x: gb.gather(x, [2, 0], 1), lambda x: x[:, [2, 0]]),
    "gather_nd": (lambda x: gb.gather_nd(x, [1, 2]), lambda x: x[1, 2, ...]),
    "mirror_pad": (lambda x: gb.mirror_pad(x, [[1, 1]] * 2), lambda x: np.pad(x, 1, "reflect")),
    "pad": (
        lambda x: gb.pad(x, [[1, 1]] * 2, x[0, 0]),
        lambda x: np.pad(x, 1, constant_values=x[0, 0]),
    ),
}
VALUES = {
    "int32": np.int32([[2**31 - 1, -(2**31), 16777217], [0, -1, 5]]),
    "float32": np.float32([[np.nan, np.inf, -np.inf], [0, 1e-30, 3e38]]),
    "bool": np.array([[True, False, True], [False, False, True]]),
    "complex64": np.complex64([[1 + 2j, 3j, 4], [5, 6 - 1j, 7j]]),
    "string": np.array([[b"a", b"", "é".encode()], [b"dd", b"e\0", b"f"]], object),
}


@pytest.mark.parametrize("dtype", VALUES)
@pytest.mark.parametrize("name", MOVES)
def test_every_dtype_moves_unchanged(name, dtype):
    move, reference = MOVES[name]
    assert_same(move(VALUES[dtype]), reference(VALUES[dtype]))


def test_strings_are_padded_with_the_empty_string():
    assert gb.pad(["a"], [[1, 0]]).tolist() == [b"", b"a"]
    assert gb.gather(["a"], gb.tensor([1, 0])).tolist() == [b"", b"a"]
    assert gb.zeros_like(["a"]).tolist() == [b""]
    with pytest.raises(gb.DTypeError, match="int32 values to string"):
        gb.pad(["a"], [[1, 0]], 3)


def test_cases_that_tfjs_gets_wrong():
    assert_array_equal(gradient_of(lambda x: gb.mirror_pad(x, [[1, 0]]), [5, 6]), [1, 2])
    assert gradient_of(lambda x: gb.tile(x, [2, 1, 1, 1, 1]), numbered(1, 1, 1, 1, 1)).item() == 2
    assert_array_equal(gradient_of(lambda x: gb.unstack(x)[0], [5]), [1])
    assert_array_equal(gradient_of(lambda x: gb.split(x, 1)[0], [5]), [1])
    row = gb.strided_slice(numbered(2, 3), [1, 0], [2, 3], [1, 2], shrink_axis_mask=1)
    assert row.tolist() == [4, 6]
    assert [part.tolist() for part in gb.split([1, 2, 3], [-1, 1])] == [[1, 2], [3]]
    batched = gradient_of(lambda x: gb.gather(x, [[[1], [0]]], 2, 2), numbered(1, 2, 2))
    assert_array_equal(batched.ravel(), [0, 1, 1, 0])


def test_gather_from_a_table_longer_than_a_texture():
    table = numbered(71194, 32)
    assert_same(gb.gather(table, 71193), table[-1])


def test_indices_out_of_range_find_zero_and_get_no_gradient():
    x, indices = np.float32([[np.nan, 2], [3, np.inf]]), gb.tensor([[-1, 2], [2**31 - 1, -(2**31)]])
    for function in (
        lambda x: gb.gather(x, indices),
        lambda x: gb.gather(x, indices, 1, 1),
        lambda x: gb.gather_nd(x, gb.tensor([[0, 2], [1, -1]])),
    ):
        assert not function(x).numpy().any()
        assert not gradient_of(function, x).any()
    assert gb.gather(gb.zeros([0, 2]), gb.tensor([0])).tolist() == [[0, 0]]
    assert gb.gather(x, []).shape == (0, 2)
    assert gb.one_hot(gb.tensor([-1, 1, 2]), 2, 5, -5).tolist() == [[-5, -5], [-5, 5], [-5, -5]]


def test_axes_of_size_one():
    x = gb.zeros([1, 3, 1, 0])
    assert gb.squeeze(x).shape == gb.squeeze(x, []).shape == (3, 0)
    assert gb.squeeze(x, -2).shape == (1, 3, 0)
    assert gb.expand_dims(x, -1).shape == (1, 3, 1, 0, 1)
    assert gb.clone(x).shape == x.shape


def test_attrs_may_be_tensors():
    x = numbered(2, 3)
    assert_same(gb.pad(x, gb.tensor([[1, 0], [0, 1]])), np.pad(x, [[1, 0], [0, 1]]))
    assert_same(gb.slice(x, gb.tensor([0, 1]), np.array([1, -1])), x[:1, 1:])
    assert_same(gb.split(x, gb.tensor([1, 2]), gb.tensor(1))[1], x[:, 1:])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("slice", ([1, 1], [2, 1]), r"past the end of axis 0 of shape \(2, 3\)"),
        ("slice", ([-1],), "begin must be at least 0"),
        ("slice", ([0, 0, 0],), "too many entries"),
        ("strided_slice", ([0], [1], [0]), "must not be 0"),
        ("strided_slice", ([0, 0], [1]), "end must have 2 entries"),
        ("strided_slice", ([0] * 3, [1] * 3), "cannot slice 3 axes"),
        ("strided_slice", ([0, 0], [1, 1], None, 0, 0, 3), "only one bit"),
        ("strided_slice", ([2], [3], None, 0, 0, 0, 0, 1), "index 2 is out of range"),
        ("split", (2, 1), "size 3 does not split into 2"),
        ("split", ([-1, -1], 1), "must add up"),
        ("split", ([4, -1], 1), "must add up"),
        ("unstack", (2,), "axis 2 is out of range"),
        ("squeeze", (0,), "does not have size 1"),
        ("tile", ([2],), "reps must have 2 entries"),
        ("tile", ([2**20, 2**20],), "a tensor may have"),
        ("pad", ([1, 1],), "2 pairs"),
        ("pad", ([[0, 0], [0, -1]],), "at least 0"),
        ("pad", ([[0, 0], [0, 2**40]],), "a tensor may have"),
        ("mirror_pad", ([[2, 0], [0, 0]],), "by at most 1"),
        ("mirror_pad", ([[0, 0], [0, 0]], "edge"), "reflect, symmetric"),
        ("space_to_batch_nd", ([2], [[0, 0]]), "not multiples"),
        ("batch_to_space_nd", ([3], [[0, 0]]), "batch of 2"),
        ("batch_to_space_nd", ([2], [[4, 3]]), "take more"),
        ("depth_to_space", (2,), "rank 4"),
        ("gather", ([0.5],), "indices must be int32"),
        ("gather", ([[0]], 1, 1), "must agree"),
        ("gather", ([0, 0], 0, 1), "batch_dims 1"),
        ("gather_nd", ([0, 0, 0],), "at most 2 coordinates"),
    ],
)
def test_bad_arguments_are_named(name, arguments, message):
    with pytest.raises(gb.GLBackendError, match=f"^{name}: .*{message}"):
        getattr(gb, name)(numbered(2, 3), *arguments)


@pytest.mark.parametrize("join", [gb.concat, gb.stack])
@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ([], "one or more"),
        (3, "a list of tensors"),
        ([numbered(2, 3), numbered(2, 4)], r"\(2, 3\).*\(2, 4\)"),
        ([[1], ["a"]], "strings do not mix"),
    ],
)
def test_bad_lists_are_named(join, tensors, message):
    with pytest.raises(gb.GLBackendError, match=message):
        join(tensors)
