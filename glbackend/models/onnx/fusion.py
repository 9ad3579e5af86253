"""Sends the pieces of layer norms, GELUs, attention and signed shifts to the fused ops.

Patterns are found by structure alone. Whether shapes and constants fit is known only at a run,
since weights can be replaced, so a fused node keeps its pieces and runs those if they do not.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...common.shapes import broadcasts_to
from ..runtime import Edge, Value, host, integers, is_small, needs_64_bits
from .elements import FLOAT, bounds_of, is_float
from .nodes import OnnxNode, Subgraph
from .operations.bitwise import shift
from .operations.integer_products import float_convolution, float_product
from .operations.registry import Definition
from .patterns import Match, Pattern, call, either, matches


class _Found(NamedTuple):
    """A match, with the values that its variables have in this run."""

    values: Mapping[str, Value]
    nodes: Mapping[str, OnnxNode]

    def number(self, name: str, beside: Value) -> float | None:
        """A variable's value, if it is one constant that adds no axes to `beside`."""
        value = self.values[name]
        fits = is_small(value) and value.size == 1 and value.ndim <= beside.ndim
        return float(value.item()) if fits else None

    def has(self, beside: Value, **wanted: float) -> bool:
        """Whether those of these variables that took part have these values."""
        given = [(self.number(k, beside), v) for k, v in wanted.items() if k in self.values]
        return all(got is not None and math.isclose(got, v, rel_tol=1e-6) for got, v in given)

    def reduces_last_axis(self, name: str, x: Value) -> bool:
        attrs = self.nodes[name].attrs
        axes = attrs.get("axes", self.values.get(f"{name}_axes", ()))
        is_known = isinstance(axes, tuple) or is_small(axes)
        is_last = is_known and x.ndim > 0 and integers(axes) in ((-1,), (x.ndim - 1,))
        return is_last and bool(attrs.get("keepdims", 1))


def _mean(x: Pattern, name: str) -> Pattern:
    return call("ReduceMean", x, f"{name}_axes", name=name)


def _over_root_mean_square(x: Pattern) -> Pattern:
    square = either(call("Pow", x, "two"), call("Mul", x, x))
    root = call("Sqrt", call("Add", _mean(square, "variance"), "epsilon"))
    inverse = either(call("Reciprocal", root), call("Div", "one", root))
    return either(call("Div", x, root), call("Mul", x, inverse))


def _normalize(found: _Found) -> Any:
    x = found.values["x"]
    epsilon = found.number("epsilon", x)
    means = [name for name in ("mean", "variance") if name in found.nodes]
    if epsilon is None or not found.has(x, one=1, two=2):
        return None
    if not all(found.reduces_last_axis(name, x) for name in means):
        return None
    return (ops.layer_norm if "mean" in means else ops.rms_norm)(x, epsilon=epsilon)


def _halved_product(factor: Pattern) -> Pattern:
    """x * factor * 0.5, bracketed in any way."""
    parts = ["x", factor, "half"]
    return either(
        *(call("Mul", call("Mul", *parts[:i], *parts[i + 1 :]), parts[i]) for i in range(3))
    )


_ERF = call("Erf", either(call("Div", "x", "root_two"), call("Mul", "x", "root_half")))
_CUBE = either(call("Pow", "x", "three"), call("Mul", "x", call("Mul", "x", "x")))
_TANH = call("Tanh", call("Mul", "gain", call("Add", "x", call("Mul", "bend", _CUBE))), name="tanh")
_GELU_NUMBERS = {"half": 0.5, "one": 1, "three": 3, "root_two": 2**0.5, "root_half": 0.5**0.5}
_GELU_NUMBERS |= {"gain": (2 / math.pi) ** 0.5, "bend": 0.044715}


def _gelu(found: _Found) -> Any:
    x = found.values["x"]
    return ops.gelu(x, "tanh" in found.nodes) if found.has(x, **_GELU_NUMBERS) else None


_FEW_SCORES = 2**22  # 16 MiB: so many are cheap to hold all at once
_PRODUCT = call("MatMul", "q", "keys")
_SCORES = either(call("Div", _PRODUCT, "divisor"), call("Mul", _PRODUCT, "factor"), _PRODUCT)
_SOFTMAX = call("Softmax", either(call("Add", _SCORES, "mask"), _SCORES), name="softmax")
# PyTorch's exporter turns the NaN of a query that sees no key into zeros.
_WEIGHTS = either(_SOFTMAX, call("Where", call("IsNaN", _SOFTMAX), "zero", _SOFTMAX))


def _attend(found: _Found) -> Any:
    q, keys, v = (found.values[name] for name in ("q", "keys", "v"))
    softmax, mask = found.nodes["softmax"], found.values.get("mask")
    axis = softmax.attrs.get("axis", -1 if softmax.opset >= 13 else 1)
    divisor, factor = (
        found.number(k, q) if k in found.values else 1 for k in ("divisor", "factor")
    )
    if q.ndim < 2 or not q.ndim == keys.ndim == v.ndim or axis not in (-1, q.ndim - 1):
        return None
    if not q.shape[:-2] == keys.shape[:-2] == v.shape[:-2] or not found.has(q, zero=0):
        return None
    scores = (*q.shape[:-1], keys.shape[-1])
    if mask is not None and not broadcasts_to(mask.shape, scores):
        return None
    # With a mask, the op spends extra passes on giving zeros to a query that sees no key. Unless
    # the file asks for those zeros, fusing pays only by not holding all of the scores at once.
    if mask is not None and "zero" not in found.values and math.prod(scores) <= _FEW_SCORES:
        return None
    if not divisor or factor is None:
        return None
    k = ops.transpose(keys, [*range(q.ndim - 2), q.ndim - 1, q.ndim - 2])
    return ops.attention(q, k, v, mask, scale=factor / divisor)


_OPERANDS = ("a", "b", "a_zero", "b_zero")
_INTEGER_PRODUCT = either(
    call("MatMulInteger", *_OPERANDS), call("ConvInteger", *_OPERANDS, name="convolution")
)


def _sum_as_floats(found: _Found) -> Any:
    """An integer result that is rounded to float32 at once may be summed in float32."""
    if found.nodes["cast"].output_type != FLOAT:
        return None
    given = [found.values.get(name) for name in _OPERANDS]
    if "convolution" in found.nodes:
        return float_convolution(*given, node=found.nodes["convolution"])
    return float_product(*given)


# The standard shifts only unsigned integers, so PyTorch's exporter casts to those and back. On the
# way a negative number is too large for int32.
_SHIFTED = call("BitShift", call("Cast", "x", name="source"), "count", name="shift")
_SIGN_BITS = either(call("BitwiseNot", call("BitShift", "ones", "count", name="spread")), "mask")
_SHIFTED_BACK = call("Cast", _SHIFTED, name="cast")
_SIGNED_SHIFT = either(
    call(
        "Where",
        call("Less", "x", "zero"),
        call("Cast", call("BitwiseOr", _SHIFTED, _SIGN_BITS)),
        _SHIFTED_BACK,
    ),
    _SHIFTED_BACK,
)


def _shift_signed(found: _Found) -> Any:
    x, count, cast = found.values["x"], found.values["count"], found.nodes["cast"]
    signed, unsigned = cast.output_type, found.nodes["shift"].output_type
    if found.nodes["source"].input_types[0] != signed or unsigned.name != f"u{signed.name}":
        return None
    directions = {n.attrs["direction"] for n in found.nodes.values() if n.op == "BitShift"}
    if directions != {"RIGHT" if "zero" in found.values else "LEFT"}:
        return None
    if is_small(x) or needs_64_bits(x) or needs_64_bits(count):  # the host has every type
        return None
    ones = np.array(bounds_of(unsigned)[1], unsigned)
    if (given := found.values.get("mask", found.values.get("ones"))) is not None:
        is_folded = "mask" in found.values
        if not is_small(given) or (is_folded and not is_small(count)) or not found.has(x, zero=0):
            return None
        if not np.array_equal(given, ~(ones >> host(count)) if is_folded else ones):
            return None
    return shift(x, count, direction=directions.pop(), node=cast)


Fused = Callable[[_Found], Any]  # gives None if the match turns out not to fit

_FUSIONS: list[tuple[str, Pattern, Fused]] = [
    ("layer norm", _over_root_mean_square(call("Sub", "x", _mean("x", "mean"))), _normalize),
    ("RMS norm", _over_root_mean_square("x"), _normalize),
    ("GELU", _halved_product(call("Add", either(_ERF, _TANH), "one")), _gelu),
    ("attention", call("MatMul", _WEIGHTS, "v"), _attend),
    ("integer product", call("Cast", _INTEGER_PRODUCT, name="cast"), _sum_as_floats),
]
_INTEGER_FUSIONS: list[tuple[str, Pattern, Fused]] = [("shift", _SIGNED_SHIFT, _shift_signed)]
_LAST_OPS = ("Div", "Mul", "MatMul", "Cast", "Where")


def fuse(nodes: Sequence[OnnxNode], outputs: Sequence[Edge]) -> list[OnnxNode]:
    """Replace the last node of each pattern. The others stay, for pruning to remove."""
    nodes = _bypass_copies(nodes)
    makers = {edge: node for node in nodes for edge in node.outputs if edge}
    live = {*outputs, *(edge for node in nodes for edge in node.reads)}
    uses = Counter([*outputs, *(e for node in nodes if live & {*node.outputs} for e in node.reads)])
    return [_fused(node, makers, uses) or node for node in nodes]


def _bypass_copies(nodes: Sequence[OnnxNode]) -> list[OnnxNode]:
    """Read past Identity nodes and casts that change nothing, which would hide a pattern."""
    sources: dict[Edge | None, Edge | None] = {}
    result = []
    for node in nodes:
        if any(edge in sources for edge in node.inputs):
            node = replace(node, inputs=[sources.get(edge, edge) for edge in node.inputs])
        is_copy = node.op in ("Identity", "Cast") and node.input_types[0] == node.output_type
        if is_copy and node.outputs[0]:
            sources[node.outputs[0]] = node.inputs[0]
        result.append(node)
    return result


def _fused(node: OnnxNode, makers: Mapping[Edge, OnnxNode], uses: Counter[Edge]) -> OnnxNode | None:
    if node.op not in _LAST_OPS or not (last := node.outputs[0]):
        return None
    is_for_speed = is_float(node.output_type)
    for name, pattern, function in _FUSIONS if is_for_speed else _INTEGER_FUSIONS:
        for match in matches(pattern, last, makers):
            pieces = list(dict.fromkeys(match.nodes))
            inside = Counter(edge for piece in pieces for edge in piece.reads)
            # A piece that is needed elsewhere would be computed twice.
            shared = (inside[e] != uses[e] for piece in pieces[1:] for e in piece.outputs if e)
            if not (is_for_speed and any(shared)):
                inputs = list(match.variables.values())
                attrs = {
                    "pieces": Subgraph([], pieces, [last], fusable=False),
                    "fused": function,
                    "match": match,
                }
                fused = replace(node, op=f"fused {name}", attrs=attrs)
                return replace(fused, inputs=inputs, input_types=[None] * len(inputs))
    return None


def _run(*values: Value, pieces: Callable[[], Any], fused: Fused, match: Match) -> Any:
    result = fused(_Found(dict(zip(match.variables, values, strict=True)), match.named))
    return pieces() if result is None else result


FUSED = Definition(_run)  # of every fused node
