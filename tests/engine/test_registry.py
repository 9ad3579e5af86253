import pytest

import glbackend as gb
from glbackend.engine.registry import KERNELS


def test_lists_and_flags_are_declared(monkeypatch):
    def pick_kernel(backend, items, *, last=False):
        return items[-1 if last else 0]

    def pick(last):
        return gb.run_kernel("Pick", {"items": [[1.0], [2.0, 3.0]]}, {"last": last})

    monkeypatch.setitem(KERNELS, "Pick", None)
    gb.register_kernel("Pick", lists=["items"])(pick_kernel)
    with pytest.raises(gb.ArgumentError, match="last must be True or False"):
        pick("false")
    assert (pick(True).tolist(), pick(0).tolist()) == ([2, 3], [1])
