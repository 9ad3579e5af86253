"""Compares a function with its twin in PyTorch, in value and gradient."""

import numpy as np

import glbackend as gb


def assert_matches_torch(ours, theirs, *arrays, tolerance=2e-5):
    """`theirs` runs in float64. Errors are measured against each result's largest element."""
    import torch

    arrays = [np.asarray(array, np.float32) for array in arrays]
    leaves = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]
    want = theirs(*leaves)
    dy = np.random.default_rng(1).standard_normal(tuple(want.shape), np.float32)
    gradients = torch.autograd.grad(want, leaves, torch.tensor(dy, dtype=torch.float64))
    value, pullback = gb.vjp(ours, *arrays)
    pairs = zip([value, *pullback(dy)], [want.detach(), *gradients], strict=True)
    for index, (got, expected) in enumerate(pairs):
        expected = expected.numpy()
        assert got.shape == expected.shape
        np.testing.assert_allclose(
            got.numpy(),
            expected,
            rtol=0,
            atol=tolerance * max(np.abs(expected).max(initial=0), 1e-2),
            equal_nan=False,
            err_msg=f"the gradient for input {index - 1}" if index else "the value",
        )
