import pickle

import numpy as np
import pytest
from texture_memory import peak_memory

import glbackend as gb


def assert_close(got, want):
    assert got.shape == want.shape
    np.testing.assert_allclose(got.numpy(), want, rtol=0, atol=1e-5 * np.abs(want).max(initial=0))


@pytest.mark.parametrize(("bits", "block"), [(2, 16), (4, 32), (8, 7)])
def test_rounding_stays_within_its_bound(rng, bits, block):
    w = rng.standard_normal((3 * block, 9)) * np.geomspace(1e-20, 1e20, 9)
    w[:block, 0], w[:block, 1] = 0, 2.5
    packed = gb.quantize_weights(w, bits, block)
    assert (packed.shape, packed.T.shape) == (w.shape, w.T.shape)
    found = packed.unpack().numpy()
    errors, sizes = (np.abs(x).reshape(3, block, 9).max(1) for x in (found - w, w))
    assert (errors <= 1.0001 * sizes / (2**bits - 1)).all()
    np.testing.assert_array_equal(found[:block, :2], w[:block, :2])


def test_it_stands_for_its_values_in_products_and_lookups(rng):
    packed = gb.quantize_weights(gb.tensor(rng.standard_normal((70, 45))))
    w, x, y = packed.unpack().numpy(), rng.standard_normal((2, 1, 70)), rng.standard_normal(45)
    assert_close(x @ packed, x @ w)
    assert_close(gb.tensor(y) @ packed.T, y @ w.T)
    assert_close(gb.matmul(x.mT, packed.T, True, True), x @ w)
    ids = np.array([[3, 44], [0, 3]])
    assert_close(gb.gather(packed, ids), w[ids])
    assert_close(gb.gather(packed, ids, axis=-1), w[:, ids])
    assert_close(gb.gather(packed.T, ids), w.T[ids])


def test_it_is_a_tree(rng, tmp_path):
    packed, x = gb.quantize_weights(rng.standard_normal((64, 40))), rng.standard_normal((1, 64))
    want = (x @ packed).numpy()
    assert_close(gb.jit(gb.matmul)(x, packed), want)
    assert_close(x @ pickle.loads(pickle.dumps(packed)), want)
    gb.save_weights({"w": packed}, tmp_path / "w.safetensors")
    like = {"w": gb.quantize_weights(np.zeros((64, 40)))}
    assert_close(x @ gb.load_weights(tmp_path / "w.safetensors", like)["w"], want)


@pytest.mark.parametrize("base_is", ["closed over", "an argument"])
def test_lora_trains_over_a_packed_base_that_is_never_expanded(rng, base_is):
    w, x = rng.standard_normal((2, 512, 512), np.float32) / 23, rng.standard_normal((8, 512))
    lora = {"down": rng.standard_normal((512, 4)) / 23, "up": rng.standard_normal((4, 512)) / 9}

    def loss(lora, base):
        h = gb.tensor(x)
        h = gb.tanh(h @ base[0] + h @ lora["down"] @ lora["up"])
        return gb.mean((h @ base[1]) ** 2)

    with peak_memory() as peak:
        base = [gb.quantize_weights(matrix) for matrix in w]
        if base_is == "an argument":
            found = gb.jit(gb.grad(loss))(lora, base)
        else:
            found = gb.jit(gb.grad(lambda lora: loss(lora, base)))(lora)
    assert peak.bytes < 1.5 * w.size * 5 / 8 + 200_000 < w[0].nbytes
    for name, want in gb.grad(loss)(lora, [matrix.unpack() for matrix in base]).items():
        assert_close(found[name], want.numpy())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.quantize_weights(np.ones(8)), "w must have rank 2"),
        (lambda: gb.quantize_weights(np.ones((8, 2)), bits=3), "bits must be 2, 4 or 8"),
        (lambda: gb.quantize_weights(np.ones((8, 2)), block=0), "block"),
        (lambda: gb.quantize_weights(np.ones((8, 2)), block=2**40), "a packed matrix may have"),
        (lambda: gb.quantize_weights([[1.0], [np.nan]]), "NaN or infinite"),
        (lambda: np.ones((2, 7)) @ gb.quantize_weights(np.ones((8, 2))), "inner sizes differ"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call()
