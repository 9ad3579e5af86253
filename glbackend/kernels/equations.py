"""Reads einsum equations."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from string import ascii_letters
from typing import Any, NamedTuple

from ..common.errors import ArgumentError, LimitError
from ..common.shapes import Shape

_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
_CANDIDATES = 16  # the operands among which the next pair is sought


class Equation(NamedTuple):
    """A letter for each axis, those under an ellipsis too.

    Axes of size 1 are left out of `terms` and `output`, which takes care of broadcasting.
    """

    terms: list[str]
    output: str
    sizes: dict[str, int]
    output_shape: Shape

    def shape_of(self, letters: str) -> Shape:
        return tuple(self.sizes[letter] for letter in letters)

    def pairings(self) -> Iterator[tuple[int, int, str]]:
        """The order in which to multiply: greedily, the pair with the smallest product first.

        Yields two places in the list of operands, and the letters that their product keeps.
        The two then leave the list, and the product goes to its front.
        """
        uses = Counter(self.output + "".join(map(distinct, self.terms)))
        terms = ["".join(c for c in distinct(term) if uses[c] > 1) for term in self.terms]

        def kept_by(pair: tuple[int, int]) -> str:
            letters = terms[pair[0]] + terms[pair[1]]
            return "".join(c for c in distinct(letters) if uses[c] > letters.count(c))

        while len(terms) > 1:
            pairs = combinations(range(min(len(terms), _CANDIDATES)), 2)
            first, second = min(pairs, key=lambda pair: math.prod(self.shape_of(kept_by(pair))))
            kept = kept_by((first, second))
            yield first, second, kept
            uses.subtract(terms.pop(second) + terms.pop(first))
            uses.update(kept)
            terms.insert(0, kept)


def distinct(letters: str) -> str:
    return "".join(dict.fromkeys(letters))


def parse_equation(equation: Any, shapes: Sequence[Shape]) -> Equation:
    if not isinstance(equation, str):
        raise ArgumentError(f"the equation must be a string, got {type(equation).__name__}")
    left, arrow, output = "".join(equation.split()).partition("->")
    terms = left.split(",")
    for term in (*terms, output):
        if not _TERM.fullmatch(term):
            raise ArgumentError(f"{term!r} in {equation!r} is not letters with at most one '...'")
    if len(terms) != len(shapes):
        raise ArgumentError(f"{equation!r} has {len(terms)} operands, got {len(shapes)} tensors")
    if not arrow:
        counts = Counter(filter(str.isalpha, left))
        output = "..." + "".join(sorted(letter for letter in counts if counts[letter] == 1))

    terms, spread = _expand_ellipses(equation, terms, shapes)
    sizes = _sizes(terms, shapes)
    output = output.replace("...", spread)
    if distinct(output) != output or not sizes.keys() >= set(output):
        raise ArgumentError(f"each output index of {equation!r} must occur once, and in an input")
    return Equation(
        [_longer_than_one(term, shape) for term, shape in zip(terms, shapes, strict=True)],
        _longer_than_one(output, output_shape := tuple(sizes[letter] for letter in output)),
        sizes,
        output_shape,
    )


def _expand_ellipses(
    equation: str, terms: list[str], shapes: Sequence[Shape]
) -> tuple[list[str], str]:
    """Name the axes under the ellipses with unused letters, aligned at the right."""
    hidden = []
    for term, shape in zip(terms, shapes, strict=True):
        hidden.append(count := len(shape) - len(term.replace("...", "")))
        if count < 0 or (count and "..." not in term):
            raise ArgumentError(f"{term!r} in {equation!r} does not fit shape {shape}")
    spread = "".join(letter for letter in ascii_letters if letter not in equation)[: max(hidden)]
    if len(spread) < max(hidden):
        raise LimitError(f"{equation!r} has more than {len(ascii_letters)} different indices")
    pairs = zip(terms, hidden, strict=True)
    return [term.replace("...", spread[len(spread) - count :]) for term, count in pairs], spread


def _sizes(terms: list[str], shapes: Sequence[Shape]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for letter, size in zip(term, shape, strict=True):
            known = sizes.get(letter, 1)
            if size != shape[term.index(letter)] or (size != known and 1 not in (size, known)):
                raise ArgumentError(
                    f"index {letter!r} of {','.join(terms)!r} has different sizes in shapes "
                    f"{', '.join(map(str, shapes))}"
                )
            sizes[letter] = known if size == 1 else size
    return sizes


def _longer_than_one(letters: str, shape: Shape) -> str:
    return "".join(letter for letter, size in zip(letters, shape, strict=True) if size != 1)
