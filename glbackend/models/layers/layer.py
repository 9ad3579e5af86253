"""What a layer is, what it sees when it is called, and the table of layer classes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ... import ops
from ...common.dtypes import FLOAT32, INT32
from ...common.errors import ArgumentError
from ...common.shapes import check_rank
from ...engine import Tensor, tensor
from ..document import malformed
from ..runtime import Environment
from ..runtime.registry import Registry
from .calls import Arguments, Binder, Link, taking
from .config import Config, Weight

CHAINS = ("Sequential", "Pipeline")
MODELS = (*CHAINS, "Functional", "Model")

Mask = Tensor | None  # [batch, time]: false for the steps that are only padding
Margins = list[tuple[int, ...]]
States = dict[str, list[Tensor]]

_SEED_STRIDE = 0x61C88647  # far apart, so that the layers of consecutive seeds share no stream


@dataclass(frozen=True)
class Run(Environment):
    """One evaluation of a model."""

    states: States = field(default_factory=dict)  # a stateful layer reads and sets its own
    _draws: Iterator[int] = field(default_factory=itertools.count)

    def next_seed(self) -> Tensor | None:
        offset = next(self._draws) * _SEED_STRIDE % 2**31
        return None if self.seed is None else tensor(self.seed, INT32) + offset


@dataclass(frozen=True)
class LayerCall:
    """One call of a layer."""

    run: Run
    inputs: list[Tensor]
    masks: list[Mask]  # one for each input
    training: bool
    args: list[Any] = field(default_factory=list)  # as the layer's `bind` has arranged them
    kwargs: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, weight: Weight) -> Tensor:
        return self.run.weights[weight.name]

    @property
    def input(self) -> Tensor:
        if len(self.inputs) != 1:
            raise ArgumentError(f"it takes one input, got {len(self.inputs)}")
        return self.inputs[0]

    @property
    def x(self) -> Tensor:
        """The only input, as floats."""
        return tensor(self.input, FLOAT32)

    def flag(self, name: str) -> bool:
        if not isinstance(value := self.kwargs.get(name, False), bool):
            raise ArgumentError(f"{name} must be true or false, got {value!r}")
        return value

    def on(self, *inputs: Tensor) -> LayerCall:
        """The call of an inner layer. The first input keeps the mask of this call's."""
        masks = [self.masks[0], *[None] * len(inputs[1:])]
        return LayerCall(self.run, list(inputs), masks, self.training, list(inputs), self.kwargs)

    def biased(self, x: Tensor, bias: Weight | None) -> Tensor:
        return x if bias is None else x + self[bias]


Compute = Callable[[LayerCall], Tensor | Sequence[Tensor]]


@dataclass(frozen=True)
class Layer:
    compute: Compute
    mask: Callable[[LayerCall], Mask] | None = None  # of its results; without it, masking ends here
    outputs: int | None = 1  # None: as many as the model uses
    masked_outputs: int = 1  # how many of the outputs, from the first, have the mask
    size: int = 1  # how many layer calls it counts as: more than one if it wraps a model
    bind: Binder = field(default_factory=taking)
    stateful: bool = False  # whether it, or a layer inside it, remembers between predictions
    draws: bool = False  # in training mode
    eager: bool = False  # whether `predict` must keep it out of a capture
    on_host: Callable[[Arguments], list[Link]] = lambda _: []  # those whose values it reads
    takes_arrays: bool = False  # it reads `args`, where shapes stay NumPy arrays, not `inputs`
    takes_masks_away: bool = False  # later readers of its inputs find them without masks
    # A zero padding, and a convolution's way to take it over: this saves a pass.
    padding: tuple[Margins, bool] | None = None
    with_padding: Callable[[Margins, bool], Layer | None] | None = None


Builder = Callable[[Config], Layer | Compute]
AnyBuilder = TypeVar("AnyBuilder", bound=Builder)

LAYERS: Registry[Builder] = Registry(lambda builder: builder)


def layer(*kinds: str) -> Callable[[AnyBuilder], AnyBuilder]:
    """Register the builder of some layer classes. `{}` in a name stands for 1D, 2D and 3D."""
    return LAYERS.operation(" ".join(kind.format(f"{n}D") for kind in kinds for n in (1, 2, 3)))


def build(config: Config) -> Layer:
    config.inventory.kinds.append(config.kind)
    # A wrapper is stateful, draws or is eager if a layer inside it is or does.
    inventory = config.inventory
    notes = inventory.stateful, inventory.drawing, inventory.eager
    before = list(map(len, notes))
    with malformed(label(config)):
        built = LAYERS[config.kind](config)
    built = built if isinstance(built, Layer) else Layer(built)
    stateful, draws, eager = (len(names) > n for names, n in zip(notes, before, strict=True))
    return replace(built, stateful=stateful, draws=draws, eager=eager)


def build_wrapped(config: Config) -> Layer:
    """Build a layer that another one calls, with one tensor."""
    built = build(config)
    with malformed(label(config)):
        built.bind(Arguments([Link()]))
    return built


def label(config: Config) -> str:
    return f"layer {config.name!r} ({config.kind})"


def same_mask(call: LayerCall) -> Mask:
    return call.masks[0]


def keeping_mask(compute: Compute) -> Layer:
    return Layer(compute, same_mask)


def spread_mask(mask: Tensor, x: Tensor) -> Tensor:
    """`mask`, shaped to broadcast against `x` along the axes that follow its own."""
    if mask.shape != x.shape[: max(mask.ndim, 2)]:
        raise ArgumentError(f"a mask of shape {mask.shape} does not fit an input of {x.shape}")
    return mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))


def batch_size(x: Tensor) -> int:
    if not x.ndim:
        raise ArgumentError("its input is a scalar, with no batch axis")
    return x.shape[0]


def fold_steps(x: Tensor) -> Tensor:
    """Join the batch's axis and the steps' into one."""
    return x.reshape((x.shape[0] * x.shape[1], *x.shape[2:]))


def as_list(result: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [result] if isinstance(result, Tensor) else list(result)


def to_channels_last(x: Tensor, axis: int = 1) -> Tensor:
    return ops.transpose(x, [*range(axis), *range(axis + 1, x.ndim), axis])


def to_channels_first(x: Tensor, axis: int = 1) -> Tensor:
    return ops.transpose(x, [*range(axis), x.ndim - 1, *range(axis, x.ndim - 1)])


def spatial(
    config: Config, rank: int, function: Callable[[LayerCall, Tensor], Tensor]
) -> Callable[[LayerCall], Tensor]:
    """Run `function`, which takes and gives [batch, *space, channels], in the layer's format."""
    channels_first = config.channels_first

    def compute(call: LayerCall) -> Tensor:
        check_rank(call.input.shape, "its input", rank + 2)
        if channels_first:
            return to_channels_first(function(call, to_channels_last(call.x)))
        return function(call, call.x)

    return compute
