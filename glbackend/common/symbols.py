"""Sizes that note what is done with them, so that one recording can serve other sizes too.

A `Symbol` acts as the number that it has now. Arithmetic on it gives another symbol, and its
`Ledger` notes the step. A comparison gives a plain answer, and the ledger notes a *guard*: the
recording holds only for sizes that give the same answer. Whatever needs the number itself, as
`range` and NumPy do, *pins* it, which is a guard that it stays the same. So code that knows nothing
of symbols is still right. It only makes the recording serve fewer sizes.
"""

from __future__ import annotations

import math
import numbers
import operator
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

# Each symbol is also computed for four larger inputs: its probes. Two results that agree there too
# are taken for the same, under a guard. That finds `(n * 64) // n == 64` with no algebra. Between
# them, an input and its probes have every remainder by 4.
_PROBE_OFFSETS = ((1, 38, 1_237, 20_011), (7, 61, 2_114, 24_223), (6, 83, 3_301, 28_409))
_PROBES = len(_PROBE_OFFSETS[0])
_CLEARLY_APART = 32  # probes that are nearer to the value, as a remainder's are, agree by chance
_PACKAGE = __name__.partition(".")[0] + "."


class Ledger:
    """The steps from a call's sizes to every number that was derived from them, and the guards.

    Numbers live in numbered places. A step computes one place. A guard computes a number, which
    must equal what is in a place already.
    """

    def __init__(self, sizes: Sequence[int], are_free: Sequence[bool]) -> None:
        """`inputs` has a symbol for each free size. Equal ones are one symbol, and must stay so."""
        self.is_open = True
        self.has_pinned_a_size = False
        self.numbers: list[Any] = list(sizes)
        self._steps: list[tuple[Callable[..., Any], Callable[[Any], Any], int, bool]] = []
        self._constants: dict[tuple[type, Any], int] = {}
        self._results: dict[tuple[Any, ...], Any] = {}
        self._symbols: dict[tuple[int, tuple[Any, ...]], Symbol] = {}
        self.inputs: list[Any] = []
        free: dict[int, Symbol] = {}
        for place, (size, is_free) in enumerate(zip(sizes, are_free, strict=True)):
            # 0 and 1 empty a tensor or broadcast, which code may test by looking in a set.
            if is_free and abs(size) > 1 and size not in free:
                lap, turn = divmod(len(free), len(_PROBE_OFFSETS))
                probes = tuple([size + offset * (4 * lap + 1) for offset in _PROBE_OFFSETS[turn]])
                free[size] = self._symbols[size, probes] = Symbol(self, place, size, probes)
                self.guard(operator.gt, abs(free[size]), 1)
            self.inputs.append(free.get(size, size) if is_free else size)
            self._note(_same, (place,), self._place_of(self.inputs[-1]), is_guard=True)

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Any:
        places = tuple(map(self._place_of, arguments))
        if (result := self._results.get((function, places))) is None:
            result = self._results[function, places] = self._derived(function, arguments, places)
        return result

    def guard(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function` of the arguments' present values, which must then stay the same."""
        places = tuple(map(self._place_of, arguments))
        result: T = self._results.get((places, function))  # type: ignore[assignment]
        if result is None:
            result = function(*[self.numbers[place] for place in places])
            self._results[places, function] = result
            self._note(function, places, self._place_of(result), is_guard=True)
        return result

    def pin(self, symbol: Symbol) -> None:
        self.guard(_same, symbol)
        self.has_pinned_a_size |= self._symbols.get((symbol.value, symbol.probes)) is symbol

    def close(self) -> None:
        """From now on its symbols act as plain numbers."""
        self.is_open = False
        self._constants, self._results, self._symbols, self.inputs = {}, {}, {}, []

    def numbers_for(self, sizes: Sequence[int]) -> list[Any] | None:
        """What every place holds for other sizes, or None if they fail a guard."""
        found = [*sizes, *self.numbers[len(sizes) :]]
        try:
            for function, read, place, is_guard in self._steps:
                if not is_guard:
                    found[place] = function(*read(found))
                elif function(*read(found)) != found[place]:
                    return None
        except Exception:  # a recording at these sizes will raise it properly
            return None
        return found

    def _derived(self, function: Any, arguments: Sequence[Any], places: tuple[int, ...]) -> Any:
        value = function(*[self.numbers[place] for place in places])
        columns = [x.probes if self._owns(x) else (hint(x),) * _PROBES for x in arguments]
        try:
            probes = tuple(map(function, *columns))
        except Exception:  # probes need not pass the checks that real sizes did
            probes = (None,) * _PROBES
        is_telling = type(probes[-1]) is type(value) is int
        is_telling = is_telling and abs(probes[-1] - value) >= _CLEARLY_APART
        known = self._symbols.get((value, probes)) if is_telling else None
        # An answer of yes or no, or a text, would agree by chance too often.
        is_fixed = probes == (value,) * _PROBES and type(value) not in (bool, str)
        if known is not None or is_fixed:
            known = value if known is None else known
            self._note(function, places, self._place_of(known), is_guard=True)
            return known
        symbol = Symbol(self, len(self.numbers), value, probes)
        self.numbers.append(value)
        self._note(function, places, symbol.place, is_guard=False)
        if is_telling:
            self._symbols[value, probes] = symbol
        return symbol

    def _owns(self, item: Any) -> bool:
        return type(item) is Symbol and item.ledger is self

    def _place_of(self, item: Any) -> int:
        if type(item) is Symbol:
            if item.ledger is self:
                return item.place
            item = pin(item)
        key = type(item), item.hex() if type(item) is float else item  # -0.0 is not 0.0
        place = self._constants.setdefault(key, len(self.numbers))
        if place == len(self.numbers):
            self.numbers.append(item)
        return place

    def _note(self, function: Any, places: tuple[int, ...], place: int, *, is_guard: bool) -> None:
        self._steps.append((function, reader_of(places), place, is_guard))


def reader_of(places: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """A quick function from a list to a sequence of its items at these places."""
    first = places[0]
    return operator.itemgetter(*places if places[1:] else [slice(first, first + 1)])


def is_symbol(item: Any) -> bool:
    return type(item) is Symbol and item.ledger.is_open


def type_of(item: Any) -> type:
    """`type`, but for a symbol that of its number."""
    return item.__class__  # type: ignore[no-any-return]


def derive(function: Callable[..., T], *arguments: Any) -> T:
    """Call a pure function of numbers. With symbols, it is called again for each new size.

    Its own branches add no guards.
    """
    if Symbol not in map(type, arguments):
        return function(*arguments)
    if (symbol := next(filter(is_symbol, arguments), None)) is None:
        return function(*map(hint, arguments))
    result: T = symbol.ledger.derive(function, *arguments)
    return result


# `min` and `max` would add a guard that the same one of the numbers is chosen.
smallest: Callable[..., Any] = partial(derive, min)
largest: Callable[..., Any] = partial(derive, max)


def hint(number: T) -> T:
    """The present value, with no guard. It is only for choices that cannot change a result."""
    item: Any = number
    return item.value if type(item) is Symbol else number


def pin(number: T) -> T:
    """The present value, which must then stay the same."""
    item: Any = number
    if type(item) is Symbol and item.ledger.is_open:
        item.ledger.pin(item)
    return hint(number)


def _same(number: Any) -> Any:
    return number


def _guarded(function: Callable[..., T], symbol: Symbol, *others: Any) -> T:
    if symbol.ledger.is_open:
        return symbol.ledger.guard(function, symbol, *others)
    return derive(function, symbol.value, *others)


def _binary(function: Callable[[Any, Any], Any], *, is_reflected: bool = False) -> Any:
    def method(self: Symbol, other: Any) -> Any:
        if type(other) in _OPERANDS:
            return derive(function, *(other, self) if is_reflected else (self, other))
        if not isinstance(other, (numbers.Number, np.ndarray, np.generic)):
            return NotImplemented  # a tensor takes the symbol as it is
        return function(other, pin(self)) if is_reflected else function(pin(self), other)

    return method


def _both(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return _binary(function), _binary(function, is_reflected=True)


def _comparison(function: Callable[[Any, Any], Any]) -> Any:
    foreign, with_itself = _binary(function), function(0, 0)

    def method(self: Symbol, other: Any) -> Any:
        if other is self and type(self.value) is int:
            return with_itself
        if type(other) not in _OPERANDS:
            return foreign(self, other)
        return pin(_guarded(function, self, other))

    return method


def _unary(function: Callable[..., Any]) -> Any:
    return lambda self, *options: derive(function, self, *options)


def _pinning(function: Callable[..., Any]) -> Any:
    return lambda self, *options: function(pin(self), *options)


def _pinned_lists(item: Any) -> Any:
    return type(item)(map(_pinned_lists, item)) if type(item) in (list, tuple) else pin(item)


class Symbol:
    """A number that depends on the sizes of a call. `isinstance` takes it for that number."""

    __slots__ = ("ledger", "place", "probes", "value")

    def __init__(self, ledger: Ledger, place: int, value: Any, probes: tuple[Any, ...]) -> None:
        self.ledger, self.place, self.value, self.probes = ledger, place, value, probes

    __add__, __radd__ = _both(operator.add)
    __sub__, __rsub__ = _both(operator.sub)
    __mul__, __rmul__ = _both(operator.mul)
    __truediv__, __rtruediv__ = _both(operator.truediv)
    __floordiv__, __rfloordiv__ = _both(operator.floordiv)
    __mod__, __rmod__ = _both(operator.mod)
    __and__, __rand__ = _both(operator.and_)
    __or__, __ror__ = _both(operator.or_)
    __xor__, __rxor__ = _both(operator.xor)
    __rshift__, __rrshift__ = _both(operator.rshift)
    __neg__, __pos__, __abs__ = _unary(operator.neg), _unary(operator.pos), _unary(abs)
    __invert__, __round__ = _unary(operator.invert), _unary(round)
    __floor__, __ceil__, __trunc__ = _unary(math.floor), _unary(math.ceil), _unary(math.trunc)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __index__, __int__ = _pinning(operator.index), _pinning(int)
    __float__, __complex__ = _pinning(float), _pinning(complex)
    __repr__, __str__, __format__ = _pinning(repr), _pinning(str), _pinning(format)

    # An exponent is pinned, since its probes would give numbers of any size.
    def __pow__(self, exponent: Any) -> Any:
        return _binary(operator.pow)(self, pin(exponent))

    def __rpow__(self, base: Any) -> Any:
        return base ** pin(self)

    def __lshift__(self, bits: Any) -> Any:
        return _binary(operator.lshift)(self, pin(bits))

    def __rlshift__(self, number: Any) -> Any:
        return number << pin(self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __bool__(self) -> bool:
        return _guarded(bool, self)

    def __hash__(self) -> int:
        # To the library's caches a symbol must differ from its number, or they would hand it to
        # other callers. To a user's dict or set it must be that number.
        is_library = sys._getframe(1).f_globals.get("__name__", "").startswith(_PACKAGE)
        return id(self) if is_library else hash(pin(self))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)  # asking for what a number lacks pins nothing
        return getattr(pin(self), name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self.value), (pin(self),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(pin(self), dtype)

    # A Python number does not widen an array's dtype, as the array from `__array__` would.
    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(pin, inputs), **options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        pinned = {name: _pinned_lists(item) for name, item in options.items()}
        return function(*_pinned_lists(arguments), **pinned)


_OPERANDS = (int, Symbol, float, bool)
