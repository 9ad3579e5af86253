"""Every name of glbackend.numpy against NumPy: values and dtypes, gradients, and under jit."""

import re
import warnings

import numpy as np
import pytest
from numpy_table import CAPTURABLE, DATA_DEPENDENT, OPERANDS
from support import ROOT

import glbackend as gb
import glbackend.numpy as gnp

NARROW = {"b": "bool", "i": "int32", "u": "int32", "f": "float32", "c": "complex64"}
SCOPES = {xp: {name: getattr(xp, name) for name in gnp.__all__} for xp in (np, gnp)}


def leaves(result):
    if isinstance(result, (tuple, list)):
        return [leaf for item in result for leaf in leaves(item)]
    return [result]


class Row:
    def __init__(self, entry):
        self.ours, self.numpys = (entry, entry) if isinstance(entry, str) else entry
        used = set(re.findall(r"\w+", self.ours + " " + self.numpys))
        self.arrays = {
            name: value.astype(NARROW[value.dtype.kind]).astype(value.dtype)
            for name, value in OPERANDS.items()
            if name in used
        }
        self.tensors = {name: gb.tensor(value) for name, value in self.arrays.items()}

    def evaluate(self, xp, operands):
        scope = {**SCOPES[xp], "PLAIN": np.arange(3), **operands}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore" if xp is np else "error")
            return leaves(eval(self.numpys if xp is np else self.ours, scope))

    def expected(self, **changed):
        return self.evaluate(np, {**self.arrays, **changed})

    def computed(self, changed):
        return self.evaluate(gnp, {**self.tensors, **changed})

    def check(self, results):
        for got, want in zip(results, self.expected(), strict=True):
            want = np.asarray(want)
            if isinstance(got, gb.Tensor):
                assert (got.shape, got.dtype) == (want.shape, NARROW[want.dtype.kind])
            else:  # a shape, a constant or the answer to a question about dtypes
                assert np.isscalar(got)
            if want.dtype.kind not in "fc":
                np.testing.assert_array_equal(got, want)
                continue
            largest = np.finfo(np.float32).max  # what nan_to_num puts for infinity
            want = np.where(abs(want) == np.finfo(float).max, np.sign(want) * largest, want)
            scale = min(abs(want[np.isfinite(want)]).max(initial=0), 10)
            np.testing.assert_allclose(got, want, rtol=2e-5, atol=1e-6 * scale)

    def check_gradient(self, rng):
        """Along a random direction for each operand, against differences of NumPy in float64."""

        def random_like(value):
            real, imaginary = rng.standard_normal((2, *np.shape(value)))
            return {"f": real, "c": real + 1j * imaginary}.get(np.asarray(value).dtype.kind)

        if not (watched := {name: x for name, x in self.tensors.items() if name.islower()}):
            return
        weights = [random_like(leaf) for leaf in self.expected()]
        if all(weight is None for weight in weights):
            return
        (gradients,) = gb.vjp(self.computed, watched)[1](weights)
        for name, gradient in gradients.items():
            direction, step = random_like(self.arrays[name]), 1e-6
            ahead, behind = (
                self.expected(**{name: self.arrays[name] + sign * step * direction})
                for sign in (1, -1)
            )
            with np.errstate(invalid="ignore"):
                terms = [
                    np.real(np.conj(weight) * (a - b)) / (2 * step)
                    for weight, a, b in zip(weights, ahead, behind, strict=True)
                    if weight is not None
                ]
            if not all(np.isfinite(term).all() for term in terms):
                continue  # the result itself is NaN or infinite, and so has no slope
            found = np.real(np.conj(gradient.numpy()) * direction)
            slack = 1e-4 * abs(found).sum() + 1e-6
            assert found.sum() == pytest.approx(sum(map(np.sum, terms)), abs=slack), name


def label(entry):
    return entry if isinstance(entry, str) else entry[0]


@pytest.mark.parametrize("entry", CAPTURABLE + DATA_DEPENDENT, ids=label)
def test_against_numpy(entry, rng):
    row = Row(entry)
    row.check(row.computed({}))
    row.check_gradient(rng)
    if entry in DATA_DEPENDENT:
        with pytest.raises(gb.CaptureError, match="sets the shape of the result"):
            gb.jit(row.computed)(row.tensors)
    else:
        row.check(gb.jit(row.computed)(row.tensors))


@pytest.mark.ci("a long run")
@pytest.mark.parametrize("entry", CAPTURABLE[::4], ids=label)
def test_a_result_does_not_depend_on_the_sizes_before_it(entry):
    def outcome(function, arrays):
        try:
            return list(map(np.asarray, function(arrays)))
        except gb.GLBackendError as error:
            return str(error)

    row = Row(entry)
    used = gb.jit(row.computed)
    for length in (5, 13, 21):
        shapes = {
            name: [length if n == 5 else n for n in x.shape] for name, x in row.arrays.items()
        }
        arrays = {name: np.resize(x, shapes[name]) for name, x in row.arrays.items()}
        result = outcome(used, arrays)
    np.testing.assert_equal(result, outcome(gb.jit(row.computed), arrays))


def test_the_reference_and_the_table_cover_every_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert not [name for name in gnp.__all__ if f"`{name}`" not in reference]
    text = " ".join(map(label, CAPTURABLE + DATA_DEPENDENT))
    names = [*gnp.__all__]
    names += [f"{part}.{name}" for part in ("fft", "linalg") for name in getattr(gnp, part).__all__]
    assert not [name for name in names if not re.search(rf"(?<![\w.]){name}\b", text)]
