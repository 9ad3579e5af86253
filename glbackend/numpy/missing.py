"""What to tell someone who asks for one of NumPy's names that is not here."""

from __future__ import annotations

import numpy as np

_IN_PLACE = "tensors never change, so use x.at[key].set(values)"
_HINTS = {
    "random": "use glbackend.random_normal, random_uniform and their like",
    **dict.fromkeys(("copyto", "fill_diagonal", "place", "put", "put_along_axis"), _IN_PLACE),
    "putmask": "tensors never change, so use where(mask, values, x)",
}


def explain_missing(name: str) -> str:
    hint = _HINTS.get(name)
    if hint is None and name in np.__all__:
        if name in np.sctypeDict:
            hint = "the dtypes are bool, int32, float32 and complex64"
        else:
            hint = "use NumPy's on x.numpy(), outside grad and jit"
    return f"glbackend.numpy has no {name!r}" + (f": {hint}" if hint else "")
