"""One captured function at many sizes: right in any order, and with few shaders."""

import numpy as np
import pytest
from passes import forced_profile
from support import bytes_in_use

import glbackend as gb
from glbackend.device.families import LLVMPIPE


def weights(*shape):
    return np.cos(np.arange(np.prod(shape), dtype=np.float32)).reshape(shape) / 4


# Each takes two matrices of one shape, [length, 6], and returns a third.
STEPS = [
    lambda a, b: gb.tanh(a) * b + 1,
    lambda a, b: a[::-1] - gb.mean(b, 0),
    lambda a, b: gb.relu(a @ weights(6, 6) + weights(6)) + b,
    lambda a, b: gb.softmax(a @ b.T) @ b,
    lambda a, b: gb.layer_norm(a + weights(a.shape[0], 1)),
    lambda a, b: gb.conv1d(a[None], weights(3, 6, 6), 1, "same")[0],
    lambda a, b: gb.concat([a[1:], b[:1]], 0),
    lambda a, b: gb.pad(a, [(2, 0), (0, 0)])[:-2] * (a.shape[0] % 3),
    lambda a, b: a.T.reshape(a.shape) + gb.max(b, 1, True),
    lambda a, b: gb.cumsum(a) / a.shape[0],
]


@pytest.mark.parametrize("seed", range(6))
def test_a_random_program_is_right_at_random_sizes_in_any_order(seed):
    rng = np.random.default_rng(seed)
    steps = rng.choice(len(STEPS), 4)

    def program(a, b):
        for step in steps:
            a, b = STEPS[step](a, b), a
        return a

    lengths = [1, *rng.integers(2, 40, 3), rng.integers(40, 400)]
    inputs = {n: [gb.tensor(x) for x in rng.normal(size=(2, n, 6))] for n in lengths}
    answers = []
    for _ in range(2):
        captured = gb.jit(program, max_captures=3)
        order = rng.permutation(2 * lengths)
        answers.append({n: captured(*inputs[n]).numpy() for n in order})
    for length, arguments in inputs.items():
        np.testing.assert_array_equal(answers[0][length], answers[1][length])
        np.testing.assert_allclose(answers[0][length], program(*arguments), rtol=1e-4, atol=1e-5)


def test_after_a_few_sizes_no_shader_is_compiled_and_memory_is_level():
    @gb.jit(max_captures=4)
    def block(x):
        return gb.layer_norm(gb.gelu(x @ weights(32, 32) + weights(32)) + x)

    def run(lengths):
        for length in lengths:
            block(np.ones((length, 32))).numpy()
        return gb.memory().programs, bytes_in_use()

    assert run(range(9, 13)) == run(range(13, 200, 7))


@pytest.mark.parametrize("lengths", [(1000, 40_000), (40_000, 1000)])
def test_a_pass_borrows_the_shader_of_another_stage_until_it_has_run_often(lengths, no_programs):
    if not gb.backend().device_profile.capabilities.has_vertex_stores:
        pytest.skip("this driver runs no pass as a vertex shader")
    first, second = (np.arange(length, dtype=np.float32) for length in lengths)
    with forced_profile(LLVMPIPE, "auto", most_lent_work=500_000):
        gb.square(first).numpy()
        x = gb.tensor(second)
        np.testing.assert_array_equal(gb.square(x), second**2)
        assert gb.memory().programs == 1
        for _ in range(100):
            last = gb.square(x)
        np.testing.assert_array_equal(last, second**2)
        assert gb.memory().programs == 2


def test_forty_sizes_in_turn_are_captured_once():
    scale = gb.jit(lambda x: x * len(x))  # `len` makes each size a capture of its own
    before = gb.memory().captures
    for length in 2 * list(range(2, 42)):
        assert scale(np.ones(length)).tolist() == [length] * length
    assert gb.memory().captures == before + 40
