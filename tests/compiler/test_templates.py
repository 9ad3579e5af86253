"""One recording serves a family of sizes, whatever the function does with those sizes."""

import copy
import dataclasses
import functools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from passes import passes_of

import glbackend as gb
import glbackend.numpy as gnp
from glbackend.common.symbols import Ledger, derive, pin
from glbackend.common.templates import Template

LENGTHS = (8, 12, 16, 9, 20, 3, 1, 0, 13, 64, 7, 2, 33)


def rows(length):
    return np.arange(length * 4, dtype=np.float32).reshape(length, 4) / 8


def run_at(function, lengths=LENGTHS, **options):
    """Compare with eager calls. Returns how often the captured function's Python ran."""
    runs = []
    captured = gb.jit(lambda x: (runs.append(0), function(x))[1], **options)
    for length in lengths:
        x = gb.tensor(rows(length))
        pairs = zip(*(gb.tree_leaves([f(x)]) for f in (captured, function)), strict=True)
        for got, wanted in pairs:
            assert type(got) is type(wanted)
            if isinstance(wanted, gb.Tensor):
                assert all(type(extent) is int for extent in got.shape)
                assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
                np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)
            else:
                np.testing.assert_equal(got, wanted)
    return len(runs)


@dataclasses.dataclass
class Result:
    value: gb.Tensor
    count: int


class Opaque:
    def __init__(self, count):
        self.count = count

    def __eq__(self, other):
        return type(other.count) is int and type(self.count) is int and self.count == other.count


SERVED = {
    "arithmetic": lambda x: x.reshape(x.shape[0] * 2, 2) * (x.shape[0] // 3 + 1),
    "a float": lambda x: x / (x.shape[0] ** 0.5 + 0.25),
    "a range": lambda x: x + gnp.arange(x.shape[0])[:, None],
    "a mask": lambda x: gnp.tril(gnp.ones((x.shape[0], x.shape[0]))) @ x,
    "slices": lambda x: gb.concat([x[x.shape[0] // 2 :], x[: x.shape[0] // 2]]),
    "an update": lambda x: x.at[::-2, -1].add(1.0).at[x.shape[0] - 1 :].set(3.0),
    "vmap": gb.vmap(lambda row: gnp.var(row) * row),
    "a returned shape": lambda x: (x + 1, x.shape, {"size": x.size}),
    "a returned record": lambda x: Result(x + 1, x.shape[0]),
    "a gradient": gb.grad(lambda x: gb.sum(gb.softmax(x @ x.T) ** 2)),
    "a loss": lambda x: gb.sparse_softmax_cross_entropy(gb.argmax(x, 1), x),
    "frames": lambda x: gb.frame(x.reshape(-1), 8, 4),
    "isinstance": lambda x: x * isinstance(x.shape[0], int),
}
PINNED = {
    "len": lambda x: x * len(x),
    "a loop": lambda x: sum((x * i for i in range(min(x.shape[0], 5))), x),
    "a dict": lambda x: x * {8: 2.0, 16: 3.0, 20: 4.0}.get(x.shape[0], 1.0),
    "a set of shapes": lambda x: x * (x.shape in {(12, 4), (20, 4)}),
    "a list": lambda x: x * [1, 2, 3][x.shape[0] % 3],
    "an array": lambda x: x * np.array([x.shape[0], 2]).sum(),
    "NumPy's functions": lambda x: x + np.linspace(0, 1, x.shape[0])[:, None] * np.prod(x.shape),
    "a narrow array": lambda x: (x, (np.ones(2, np.int8) * x.shape[0]).dtype.name),
    "math": lambda x: x * math.sqrt(x.shape[0]) * math.gcd(x.shape[0], 12),
    "a method": lambda x: x * x.shape[0].bit_length(),
    "a fraction": lambda x: x * float(Fraction(x.shape[0], 3)),
    "text": lambda x: (x, f"{x.shape[0]:03d} of {x.shape}"),
    "type": lambda x: x * (type(x.shape[0]) is int),
    "a copy": lambda x: x * copy.deepcopy(x.shape)[0] * pickle.loads(pickle.dumps(x.shape))[0],
    "an object": lambda x: (x, Opaque(x.shape[0])),
    "a branch": lambda x: x + 1 if x.shape[0] > 10 else x - 1,
    "a remainder": lambda x: x * 2 if x.shape[0] % 5 == 3 else x,
    "a rare branch": lambda x: -x if x.shape[0] == 33 else x,
}


@pytest.mark.parametrize("kind", SERVED)
def test_sizes_in_use_leave_one_recording_for_many_sizes(kind):
    run_at(SERVED[kind])
    assert run_at(SERVED[kind], range(8, 200, 8)) <= 4


@pytest.mark.parametrize("kind", PINNED)
def test_code_that_needs_the_number_itself_is_right_at_every_size(kind):
    run_at(PINNED[kind])


def test_only_recordings_count_as_captures():
    before = gb.memory().captures
    runs = run_at(lambda x: gb.tanh(x) + 1, range(4, 100, 4))
    assert runs == gb.memory().captures - before == 2


def test_two_sizes_that_were_equal_may_differ_later():
    outer = gb.jit(lambda a, b: a[:, None] * b + a.shape[0] - b.shape[0])
    for n, m in [(4, 4), (8, 8), (12, 12), (12, 8), (5, 16), (16, 16), (1, 7)]:
        a, b = np.arange(n, dtype=np.float32), np.arange(m, dtype=np.float32)
        np.testing.assert_array_equal(outer(a, b), a[:, None] * b + n - m)


def test_an_error_at_a_later_size_names_that_size():
    pairs = gb.jit(lambda x: x.reshape(-1, 8) + 1)
    for length in (2, 4, 6):
        pairs(rows(length))
    with pytest.raises(gb.GLBackendError, match=r"7, 4|28"):
        pairs(rows(7))
    assert pairs(rows(10)).shape == (5, 8)


def test_a_size_that_the_function_keeps_is_a_plain_number_afterwards():
    kept = []
    function = gb.jit(lambda x: (kept.append(x.shape[0]), x + 1)[1])
    function(rows(4)), function(rows(8))
    assert kept == [4, 8] and {8: "found"}[kept[1]] and type(kept[1] + 1) is int
    assert gb.ones((kept[1], 2)).numpy().shape == (8, 2)


def test_half_floats_do_not_depend_on_the_sizes_before():
    def network(x):
        return gb.tanh(gb.softmax(x @ x.T / 50) @ x / 7)

    used = gb.jit(network, precision="float16")
    for length in (4, 8, 40, 12):
        fresh = gb.jit(network, precision="float16")
        np.testing.assert_array_equal(used(rows(length)), fresh(rows(length)))


def test_a_template_holds_for_exactly_the_sizes_that_pass_its_guards():
    ledger = Ledger([10, 3], [True, False])
    n, three = ledger.inputs
    assert n % 2 == 0 and type(three) is int
    template = Template(ledger, [(n * three, "text"), derive(max, n, 16), n * 64 // n])
    ledger.close()
    assert template.build([20, 3]) == [(60, "text"), 20, 64]
    assert template.build([4, 3]) == [(12, "text"), 16, 64]
    assert [template.build(sizes) for sizes in ([11, 3], [10, 4], [0, 3])] == [None] * 3


def test_pinning_what_was_derived_leaves_the_size_free():
    ledger = Ledger([10], [True])
    assert pin(ledger.inputs[0] // 8) == 1
    template = Template(ledger, (ledger.inputs[0],))
    assert [template.build([n]) for n in (15, 16)] == [(15,), None]


OPERATORS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b % 1000,
    lambda a, b: a // (abs(b) + 1),
    lambda a, b: -(-a // 4) * 4 - b,
    lambda a, b: a % 7 + b // 20_000,
    max,
    lambda a, b: a if a % 2 else b,
    lambda a, b: round(a / 3) + (b & 3),
]


@pytest.mark.parametrize("seed", range(20))
def test_random_arithmetic_gives_what_plain_numbers_give_or_fails_a_guard(seed):
    rng = np.random.default_rng(seed)
    steps = [(OPERATORS[rng.integers(len(OPERATORS))], *rng.integers(1, 4, 2)) for _ in range(6)]

    def compute(*numbers):
        numbers = [5, *numbers]
        for operator, first, second in steps:
            numbers.append(operator(numbers[-first], numbers[-second]))
        return numbers

    sizes = rng.integers(2, 50, 2).tolist()
    ledger = Ledger(sizes, [True, True])
    template = Template(ledger, compute(*ledger.inputs))
    ledger.close()
    assert template.build(sizes) == compute(*sizes)
    for others in (2 ** rng.uniform(-1, 17, (200, 2))).astype(int).tolist():
        assert template.build(others) in (None, compute(*others))


def recurrent(x, reverse=False):
    def step(state, row):
        new = gb.tanh(state * 0.5 + row / 9)
        return new, (new, gb.sum(new))

    return gb.scan(step, gb.ones((4,)), x, reverse=reverse)


@pytest.mark.parametrize("reverse", [False, True])
def test_one_recording_of_a_scan_serves_many_lengths(reverse):
    function = functools.partial(recurrent, reverse=reverse)
    run_at(function, (*LENGTHS, 17, 24, 600, 640, 645))
    assert run_at(function, range(12, 100, 4)) == 2


def test_the_gradient_of_a_scan_does_not_depend_on_the_lengths_before():
    slope = gb.grad(lambda w, x: gb.sum(recurrent(x * w)[1][1]))
    used, w = gb.jit(slope), gb.ones((4,))
    for length in (12, 70, 45):
        np.testing.assert_array_equal(used(w, rows(length)), gb.jit(slope)(w, rows(length)))


def test_a_loop_of_no_rounds_does_not_let_the_next_one_overwrite_its_input():
    def stamp(state):
        return state[0] + 1, gb.dynamic_update_slice(state[1], gb.zeros((1, 4)), [state[0], 0])

    @gb.jit
    def twice(x, first_rounds):
        start = x + 1
        _, middle = gb.while_loop(lambda state: state[0] < first_rounds, stamp, (0, start))
        return start, gb.while_loop(lambda state: state[0] < 2, stamp, (0, middle))[1]

    start, end = twice(rows(6), np.int32(0))
    np.testing.assert_array_equal(start, rows(6) + 1)
    np.testing.assert_array_equal(end, (rows(6) + 1) * (np.arange(6) >= 2)[:, None])


def test_repeated_work_on_a_size_is_shared_as_at_an_exact_size():
    def layers(x, position):
        for _ in range(4):
            x = gb.gather(x @ gb.ones((4, 4)), gb.cumsum(position) % x.shape[0]) + gb.sum(x, 0)
        return x

    used, position = gb.jit(layers), gb.ones((8,), "int32")
    used(rows(4), position[:4])
    assert passes_of(used, rows(8), position) == passes_of(gb.jit(layers), rows(8), position)


def test_threads_may_bring_new_sizes_at_once():
    function = gb.jit(lambda x: gb.sum(x, 0) / x.shape[0] + gnp.arange(x.shape[0])[:, None])
    lengths = np.random.default_rng(0).integers(2, 90, 60).tolist()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: function(rows(n)).numpy(), lengths))
    for length, result in zip(lengths, results, strict=True):
        np.testing.assert_allclose(result, rows(length).mean(0) + np.arange(length)[:, None], 1e-6)


def test_a_replaced_variable_drops_the_recordings_for_other_sizes_too():
    scale = gb.tensor(2.0)
    function = gb.jit(lambda x: x * scale)
    function(rows(4)), function(rows(8))
    scale = gb.tensor(3.0)
    np.testing.assert_array_equal(function(rows(12)), rows(12) * 3)
