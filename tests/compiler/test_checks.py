"""A check under jit never makes a replay wait, and raises when a result is read."""

import numpy as np
import pytest
from onnx_graphs import build, load

import glbackend as gb
import glbackend.numpy as gnp

LARGE, SMALL = np.int32([2**30, 2**30]), np.int32([1, 2])


@pytest.mark.parametrize(
    "total", [gnp.sum, gnp.cumsum, gnp.prod, gnp.cumprod, gnp.nansum, gb.Tensor.sum, np.sum]
)
@pytest.mark.parametrize("run", [lambda f: f, gb.jit], ids=["eager", "jit"])
def test_integer_sums_and_products_do_not_wrap(total, run):
    function = run(lambda x: total(x))
    assert function(gb.tensor(SMALL)).numpy().max() in (2, 3)
    with pytest.raises(gb.LimitError, match=r"does not fit in int32.*dtype=float"):
        function(gb.tensor(LARGE)).numpy()


def test_a_sum_wraps_if_int32_is_asked_for():
    assert gnp.sum(LARGE, dtype="int32").item() == np.sum(LARGE, dtype="int32")
    assert gnp.sum(LARGE, dtype=float).item() == 2**31


def test_the_error_follows_the_result_and_nothing_else(monkeypatch):
    total, halve = gb.jit(gnp.sum), gb.jit(lambda x: x // 2)
    large = gb.tensor(LARGE)
    halve(total(large))
    with monkeypatch.context() as patch:
        patch.setattr(gb.backend(), "download", pytest.fail)
        patch.setattr(gb.backend().device, "finish", pytest.fail)
        sound = halve(total(SMALL) + 1)
    spoiled = halve(total(large) + 1)
    assert sound.storage.flags and large.tolist() == LARGE.tolist()
    for read in (spoiled.item, spoiled.item, spoiled.block_until_ready, gb.jit(lambda: -spoiled)):
        with pytest.raises(gb.LimitError):
            read()


def test_results_that_are_never_read_hold_few_flags():
    step, x = gb.jit(lambda x: x * 0 + gnp.sum(x) // 3), gb.tensor(SMALL)
    for _ in range(600):
        x = step(x)
    assert len(x.storage.flags) < 300


@pytest.mark.parametrize(
    ("op", "inputs", "words"),
    [
        ("Gather", (np.float32([1, 2, 3]), np.int64([7])), "index 7 of .* a size of 3"),
        ("Mul", (np.int64([100_000]), np.int64([100_000])), "does not fit in int32"),
    ],
)
def test_a_models_checks_survive_jit_and_vmap(op, inputs, words):
    model = load(build(f"y = {op}(a, b)", dict(zip("ab", inputs, strict=True))))
    batches = [x[None] for x in inputs]
    mapped = gb.vmap(lambda *x: model.predict(list(x)))
    for call in (
        lambda: model.predict(list(inputs)),
        lambda: gb.jit(model.predict)(list(inputs)).numpy(),
        lambda: gb.jit(mapped)(*batches).numpy(),
    ):
        with pytest.raises(gb.ArgumentError, match=words):
            call()


@pytest.mark.parametrize("result", [lambda x: x, lambda x: gb.ones(3), lambda x: gb.tensor(1)])
def test_the_error_reaches_a_result_that_the_replay_did_not_compute(result):
    function, large = gb.jit(lambda x: [gnp.sum(x), result(x)][1]), gb.tensor(LARGE)
    with pytest.raises(gb.LimitError):
        function(large).numpy()
    assert function(SMALL).tolist() == result(gb.tensor(SMALL)).tolist()
    assert large.tolist() == LARGE.tolist()
