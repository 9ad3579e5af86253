"""Counting a function's passes, and checking a capture against eager calls."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np

import glbackend as gb


def passes_of(function, *arguments):
    function(*arguments)
    with gb.profile() as profile:
        function(*arguments)
    return profile.passes


def checked_passes(function, *arguments, tolerance=1e-5):
    """The passes of `jit(function)`, once it has given what `function` gives."""
    tensors, captured = gb.tree_map(gb.tensor, arguments), gb.jit(function)
    pairs = zip(*(gb.tree_leaves(f(*tensors)) for f in (captured, function)), strict=True)
    for got, want in pairs:
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        scale = np.abs(np.nan_to_num(want.numpy(), posinf=0, neginf=0)).max(initial=0)
        np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=0, atol=tolerance * scale)
    return passes_of(captured, *tensors)


@contextmanager
def forced_profile(profile, dispatch="compute", **changes):
    """Build programs as another device would, and run them on this one."""
    backend = gb.backend()
    own = backend.device_profile
    other = replace(own, name=profile.name, costs=profile.costs).with_costs(**changes)
    try:
        backend.device_profile = other.with_dispatch(dispatch)
        yield
    finally:
        backend.device_profile = own
