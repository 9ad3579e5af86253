from __future__ import annotations

import numpy as np

from ..operands import INT_PAIRS, RANDOM_INT_PAIRS, SPECIAL_FLOATS, all_pairs
from ..table import booleans, case, complexes, integers, normal, row

_FLOATS = case(SPECIAL_FLOATS[:, None], SPECIAL_FLOATS)
_BOOLEANS = case(booleans(3, 1), booleans(2, 1, 7))
_COMPLEX = case(*all_pairs(np.array([0, 1, 1j, 1 + 1j, complex(1, np.nan)])))
_STRINGS = case(np.array([["a"], ["é"]]), np.array(["a", "", "é"]))

row("Equal", _FLOATS, INT_PAIRS, _COMPLEX, _STRINGS)(np.equal)
row("NotEqual", _FLOATS, INT_PAIRS, _COMPLEX, _STRINGS)(np.not_equal)
row("Less", _FLOATS, INT_PAIRS)(np.less)
row("LessEqual", _FLOATS, INT_PAIRS)(np.less_equal)
row("Greater", _FLOATS, INT_PAIRS)(np.greater)
row("GreaterEqual", _FLOATS, INT_PAIRS)(np.greater_equal)

row("IsNan", case(SPECIAL_FLOATS))(np.isnan)
row("IsInf", case(SPECIAL_FLOATS))(np.isinf)
row("IsFinite", case(SPECIAL_FLOATS))(np.isfinite)

row("LogicalAnd", _BOOLEANS)(np.logical_and)
row("LogicalOr", _BOOLEANS)(np.logical_or)
row("LogicalXor", _BOOLEANS)(np.logical_xor)
row("LogicalNot", case(booleans(3, 7)))(np.logical_not)
row("BitwiseAnd", RANDOM_INT_PAIRS, _BOOLEANS)(np.bitwise_and)

row(
    "Select",
    case(booleans(3, 1), normal(2, 3, 5), normal(5)),
    case(booleans(29), SPECIAL_FLOATS, SPECIAL_FLOATS[::-1]).values_only(floor=0),
    case(booleans(7), integers(2**24, 2**30, 7), integers(-9, 9)),
    case(booleans(7), complexes(7), complexes(7)),
    second_order=True,
)(np.where)
