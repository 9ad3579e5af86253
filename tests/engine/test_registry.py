import typing

import pytest

import glbackend as gb
from glbackend.engine.registry import KERNELS

Tensors = list[gb.Tensor]


def register(monkeypatch, annotations, **options):
    def pick(backend, items, *, last):
        return items[-1 if last else 0]

    pick.__annotations__ = annotations
    monkeypatch.setitem(KERNELS, "Pick", None)
    gb.register_kernel("Pick", **options)(pick)
    return lambda last: gb.run_kernel("Pick", {"items": [[1.0], [2.0, 3.0]]}, {"last": last})


@pytest.mark.parametrize(
    "spelling",
    [Tensors, "Tensors", "list[Tensor] | None", "list[missing.Tensor]", "typing.List[gb.Tensor]"],
)
@pytest.mark.parametrize("flag", [bool, "bool"])
def test_types_count_however_they_are_spelled(monkeypatch, spelling, flag):
    pick = register(monkeypatch, {"items": spelling, "last": flag, "return": typing.Any})
    assert pick(True).tolist() == [2, 3]
    with pytest.raises(gb.ArgumentError, match="last must be True or False"):
        pick("false")


def test_a_list_input_needs_no_annotation(monkeypatch):
    pick = register(monkeypatch, {"last": "any words at all"}, lists=["items"])
    assert pick(0).tolist() == [1]
