"""A layer's settings, checked as they are read, and the weights that it declares.

A setting that no builder has read or ignored is one that we do not understand: it is refused.
"""

from __future__ import annotations

import re
import reprlib
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from ...common.dtypes import ANY, DType, as_dtype
from ...common.errors import ModelError
from ...common.shapes import as_choice, as_float, as_int, as_ints

Entry = dict[str, Any]  # {"class_name": ..., "config": ...}

Release = tuple[int, int]  # of the Keras that wrote the file

TFJS: Release = (0, 0)  # stands for a file that TF.js wrote, and comes before every Keras

KERAS_EPSILON = 1e-7  # Keras and TF.js use this to keep a divisor above zero

_LARGEST_SETTING = 2**31 - 1
# Settings that any layer may have, and that change no prediction.
_HARMLESS = re.compile(
    r"dtype|input_dtype|autocast|dynamic|seed|(batch_)?input_shape|input_(dim|length)|batch_size"
    r"|__passive_serialization__|shared_object_id|\w+_(initializer|regularizer|constraint)"
)
_WIDER_DTYPES = {
    **dict.fromkeys(("float16", "bfloat16", "float64", "mixed_float16"), "float32"),
    **dict.fromkeys(("int8", "uint8", "int16", "uint16", "uint32", "int64"), "int32"),
}


@dataclass(frozen=True)
class Place:
    """Where a layer stands in the model, which is what its weights are named after."""

    path: tuple[str, ...] = ()  # the models, wrappers, layers and cells around it
    owners: tuple[str, ...] = ()  # the end of `path`: a weight's name has one of these in it
    prefix: str = ""  # how TF.js starts its weights' names
    trainable: bool = True
    position: tuple[str, ...] = ()  # the path under which a .keras file keeps its weights


@dataclass(eq=False)
class Weight:
    """A weight that a layer needs. None in `shape` is a size that depends on the input."""

    place: Place
    roles: tuple[str, ...]  # the last part of its name: TF.js's, and then others in use
    shape: tuple[int | None, ...] | None
    trainable: bool
    number: int  # among its layer's weights
    name: str = ""  # in the model's weights, once they are matched


@dataclass
class Inventory:
    """What building a model has come across."""

    keras: Release
    configs: list[Config] = field(default_factory=list)
    weights: list[Weight] = field(default_factory=list)
    scopes: set[str] = field(default_factory=set)  # names that belong to one part of the model
    kinds: list[str] = field(default_factory=list)
    stateful: list[str] = field(default_factory=list)  # layers that remember between calls
    drawing: list[str] = field(default_factory=list)  # layers that draw in training mode
    eager: list[str] = field(default_factory=list)  # layers that may draw or read back in any mode


class Config:
    def __init__(self, entry: Entry, place: Place, inventory: Inventory) -> None:
        self.kind: str = entry["class_name"]
        self.values: dict[str, Any] = entry["config"]
        self._understood: set[str] = set()
        self.name: str = self.get("name", "")
        self.place = replace(place, trainable=self.flag("trainable", True) and place.trainable)
        self.inventory = inventory
        self.keras = inventory.keras
        self.by_keras = inventory.keras != TFJS
        self._weight_count = 0
        inventory.configs.append(self)

    def members(self, entries: list[Entry]) -> list[Config]:
        """The configs of this model's layers."""
        configs = []
        for entry, position in zip(entries, positions(entries), strict=True):
            name = entry["config"]["name"]
            self.inventory.scopes.add(name)
            place = Place(
                path=(*self.place.path, name),
                owners=(name,),
                prefix=f"{name}/",
                trainable=self.place.trainable,
                position=(*self.place.position, "layers", position),
            )
            configs.append(Config(entry, place, self.inventory))
        return configs

    def inner(self, entry: Entry, attribute: str, scope: str | None = None) -> Config:
        """The config of a layer or cell that this layer holds, as `attribute` in Keras.

        TF.js puts `scope` in its weights' names.
        """
        names = tuple(filter(None, (entry["config"].get("name"), scope)))
        self.inventory.scopes.update([scope] if scope else [])
        place = replace(
            self.place,
            path=self.place.path + names,
            owners=self.place.owners + names,
            prefix=self.place.prefix + (f"{scope}/" if scope else ""),
            position=(*self.place.position, attribute),
        )
        return Config(entry, place, self.inventory)

    def part(self, name: str, attribute: str | None = None) -> Config:
        """The owner of the weights of an inner layer that the file does not describe."""
        return self.inner({"class_name": self.kind, "config": {}}, attribute or name, name)

    def ignore(self, *keys: str) -> None:
        """Accept settings that cannot change this layer's results."""
        self._understood.update(keys)

    def require(self, **supported: Any) -> None:
        """Accept settings that have the only value that is implemented."""
        self.ignore(*(key for key, value in supported.items() if self.values.get(key) == value))

    def not_understood(self) -> list[str]:
        """The settings that nothing has read. A null one is an option that was left unset."""
        return [
            f"the setting {key}={reprlib.repr(value)}"
            for key, value in self.values.items()
            if not (value is None or key in self._understood or _HARMLESS.fullmatch(key))
        ]

    def weight(
        self,
        role: str,
        shape: tuple[int | None, ...] | None,
        trainable: bool = True,
        aliases: tuple[str, ...] = (),
    ) -> Weight:
        """Declare weights in Keras's order, since some files only number them."""
        trainable = trainable and self.place.trainable
        weight = Weight(self.place, (role, *aliases), shape, trainable, self._weight_count)
        self._weight_count += 1
        self.inventory.weights.append(weight)
        return weight

    def bias(self, *shape: int | None) -> Weight | None:
        return self.weight("bias", shape) if self.flag("use_bias", True) else None

    def get(self, key: str, default: Any = None) -> Any:
        """A setting as it is written. One that is null or absent needs a default."""
        self.ignore(key)
        if (value := self.values.get(key)) is None and default is None:
            raise ModelError(f"{key} is missing")
        return default if value is None else value

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def flag(self, key: str, default: bool = False) -> bool:
        if (value := self.get(key, default)) not in (False, True):
            raise ModelError(f"{key} must be true or false, got {reprlib.repr(value)}")
        return bool(value)

    def number(self, key: str, default: float | None = None) -> float:
        return as_float(self.get(key, default), key)

    def fraction(self, key: str, default: float = 0.0) -> float:
        if not 0 <= (value := self.number(key, default)) <= 1:
            raise ModelError(f"{key} must be between 0 and 1, got {value}")
        return value

    def integer(self, key: str, default: int | None = None, minimum: int | None = 1) -> int:
        return _bounded(key, as_int(self.get(key, default), key, minimum))[0]

    def integers(
        self, key: str, length: int | None = None, default: Any = None, minimum: int | None = 1
    ) -> tuple[int, ...]:
        return _bounded(key, *as_ints(self.get(key, default), key, length, minimum))

    def sizes(self, key: str) -> tuple[int | None, ...]:
        """A shape, with None for each size that is null or negative."""
        sizes = [-1 if size is None else as_int(size, key) for size in self.get(key)]
        return tuple(None if size < 0 else size for size in _bounded(key, *sizes))

    def margins(self, key: str, rank: int, default: int) -> list[tuple[int, ...]]:
        """A (before, after) pair for each spatial axis, from any of Keras's short forms."""
        value = self.get(key, default)
        if not isinstance(value, list) or (rank == 1 and len(value) == 2):
            value = [value] * rank
        if len(value) != rank:
            raise ModelError(f"{key} must have {rank} entries, got {reprlib.repr(value)}")
        return [_bounded(key, *as_ints(pair, key, 2, minimum=0)) for pair in value]

    def choice(self, key: str, *choices: str) -> str:
        """The first choice is the default."""
        return as_choice(self.get(key, choices[0]), key, choices)

    @property
    def channels_first(self) -> bool:
        return self.choice("data_format", "channels_last", "channels_first") == "channels_first"

    @property
    def rank(self) -> int:
        """The number of spatial axes, as in Conv2DTranspose."""
        return next(rank for rank in (1, 2, 3) if f"{rank}D" in self.kind)


def snake_case(name: str) -> str:
    """As Keras does it: Conv2DTranspose is conv2d_transpose, and PReLU is p_re_lu."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()


def positions(entries: list[Entry]) -> list[str]:
    """What a .keras file calls each of these layers: dense, dense_1, conv2d, dense_2."""
    seen: Counter[str] = Counter()
    names = []
    for entry in entries:
        kind = snake_case(entry["class_name"].rpartition(">")[2])  # "Package>Class" is registered
        names.append(f"{kind}_{seen[kind]}" if seen[kind] else kind)
        seen[kind] += 1
    return names


def dtype_named(name: Any) -> DType:
    """The dtype that holds the values of one of Keras's."""
    wider = _WIDER_DTYPES.get(name, name) if isinstance(name, str) else name
    return as_dtype(as_choice(wider, "dtype", ANY))


def some(names: list[str], most: int = 8) -> str:
    """List names for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def _bounded(key: str, *values: int) -> tuple[int, ...]:
    if any(abs(value) > _LARGEST_SETTING for value in values):
        raise ModelError(f"{key} must fit in 32 bits, got {reprlib.repr(values)}")
    return values
