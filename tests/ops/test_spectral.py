import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import glbackend as gb


def assert_close(got, want):
    assert got.shape == want.shape
    assert_allclose(got, want, atol=3e-6 * np.abs(want).max(initial=0), rtol=0)


@given(st.integers(1, 3), st.integers(1, 1200))
def test_transforms_of_any_length(rows, size):
    x = np.random.default_rng(size).standard_normal((rows, 2 * size)).view(complex)
    assert_close(gb.fft(x), np.fft.fft(x))
    assert_close(gb.ifft(x), np.fft.ifft(x))


@given(st.integers(1, 40), st.integers(1, 40))
def test_real_transforms_cut_or_pad_as_numpy_does(size, length):
    rng = np.random.default_rng(size)
    x, terms = rng.standard_normal((2, size)), rng.standard_normal((2, 2 * size)).view(complex)
    assert_close(gb.rfft(x, length), np.fft.rfft(x, length))
    assert_close(gb.irfft(terms, length), np.fft.irfft(terms, length))


def test_a_real_round_trip_and_its_gradient(rng):
    x, dy = rng.standard_normal((2, 2, 1, 3, 10))
    y, pullback = gb.vjp(lambda x: gb.irfft(gb.rfft(x)), gb.tensor(x))
    assert_close(y, x)
    assert_close(pullback(gb.tensor(dy))[0], dy)


def test_a_prime_length_takes_a_logarithmic_number_of_passes(monkeypatch):
    backend, passes = gb.backend(), []
    execute = backend.execute
    monkeypatch.setattr(backend, "execute", lambda *work: passes.append(work[0]) or execute(*work))
    gb.fft(np.ones(10_007, complex))
    assert len(passes) < 25
    assert max(description.loop_steps for description in passes) <= 8


@pytest.mark.parametrize("shape", [(0,), (0, 5), (3, 0)])
def test_empty_transforms(shape):
    assert gb.ifft(gb.fft(np.zeros(shape))).numpy().shape == shape


def test_frames():
    signal = np.arange(5)
    assert gb.frame(signal, 3, 2).tolist() == [[0, 1, 2], [2, 3, 4]]
    assert gb.frame(signal, 3, 2, True, 9).tolist() == [[0, 1, 2], [2, 3, 4], [4, 9, 9]]
    assert gb.frame([signal, -signal], 1, 3, True).tolist() == [[[0], [3]], [[0], [-3]]]
    assert gb.stft(signal, 6, 1).shape == (0, 5)
    assert gb.grad(lambda x: gb.frame(x, 3, 2).sum())(gb.ones(6)).tolist() == [1, 1, 2, 1, 1, 0]


def test_windows_and_stft_agree_with_tfjs(tfjs, rng):
    signal = rng.standard_normal(50)
    script = """const {stft, hannWindow, hammingWindow} = tf.signal, spectra = stft(input, 12, 5);
        return [hannWindow(7), hammingWindow(8), tf.real(spectra), tf.imag(spectra)]"""
    hann, hamming, real, imag = tfjs(script, signal)
    assert_close(gb.hann_window(7), hann)
    assert_close(gb.hamming_window(8), hamming)
    assert_close(gb.stft(signal, 12, 5), real + 1j * imag)
    assert gb.hann_window(1).tolist() == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.fft(1.0), "fft: input must have at least one axis"),
        (lambda: gb.rfft([1j, 2]), "must be real"),
        (lambda: gb.rfft([1.0], 0), "fft_length must be at least 1"),
        (lambda: gb.frame([1.0], 1, 0), "frame_step must be at least 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call()
