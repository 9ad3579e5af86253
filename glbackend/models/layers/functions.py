"""Layers that are one Python function: users' own, and the ops that Keras records as layers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ...common.errors import ArgumentError, DTypeError, ModelError
from ...engine import Tensor, tensor
from .calls import Arguments
from .config import Config, Weight
from .layer import LAYERS, MODELS, Layer, LayerCall, same_mask

Function = TypeVar("Function", bound=Callable[..., Any])

USERS_LAYERS: set[str] = set()


def register_layer(
    name: str, *, weights: Sequence[str] = (), keeps_mask: bool = False, jit: bool = False
) -> Callable[[Function], Function]:
    """Decorate the function that runs a Keras layer of your own, so that `load_model` takes it.

    `name` is the layer's class. The function gets the arguments of the layer's call, and its
    settings as keywords; a file that has one that it does not take is refused. It returns a tensor
    or a list of them. Parameters named `mask`, `training` and `name` get those of the layer.

    `weights` names the layer's weights in Keras's order, such as "gamma" or "query/kernel", and
    the parameter `weights` gets a dict of them. With `keeps_mask`, the input's mask is passed on.

    With `jit`, `predict` captures the function along with the layers around it, which is faster.
    It must then not read a tensor back, nor draw random numbers without a seed.
    """
    if not isinstance(name, str) or name in (*MODELS, "InputLayer"):
        raise ArgumentError(f"name must be the class of a layer, got {name!r}")
    is_list = isinstance(weights, Collection) and not isinstance(weights, str)
    if not (is_list and all(isinstance(path, str) for path in weights)):
        raise DTypeError(f"weights must be a list of names, got {weights!r}")

    def register(function: Function) -> Function:
        if not callable(function):
            raise DTypeError(f"a layer must be a function, got {type(function).__name__}")

        def build(config: Config) -> Layer:
            if not jit:
                config.inventory.eager.append(config.name)
            built = function_layer(
                function, settings_for(config, function), _declare(config, weights)
            )

            def compute(call: LayerCall) -> list[Tensor]:
                result = built.compute(call)
                results = result if isinstance(result, (list, tuple)) else [result]
                return [tensor(item) for item in results]

            return replace(built, compute=compute, mask=same_mask if keeps_mask else None)

        LAYERS[name] = build
        USERS_LAYERS.add(name)
        return function

    return register


def settings_for(config: Config, function: Callable[..., Any]) -> dict[str, Any]:
    """The settings that `function` takes. The others are left to be refused."""
    signature = inspect.signature(function)
    settings = {key: value for key, value in config.values.items() if _takes(signature, key)}
    config.ignore(*settings)
    return settings


def function_layer(
    function: Callable[..., Any], settings: dict[str, Any], weights: dict[str, Weight] | None = None
) -> Layer:
    """The function's signature decides which arguments a call may have."""
    signature = inspect.signature(function)

    def supplied(call: LayerCall | None) -> dict[str, Any]:
        """What the function may ask for besides. Checking the signature needs only the keys."""
        masks = call.masks if call else []
        offered = {
            "mask": masks[0] if len(masks) == 1 else masks,
            "training": call and call.training,
            "weights": call and {path: call[weight] for path, weight in (weights or {}).items()},
        }
        return {key: value for key, value in offered.items() if key in signature.parameters}

    def bind(given: Arguments) -> Arguments:
        # A null for a parameter that the function lacks is an option that was left unset.
        kwargs = {key: value for key, value in given.kwargs.items() if _takes(signature, key)}
        if unknown := [k for k, it in given.kwargs.items() if k not in kwargs and it is not None]:
            raise ModelError(f"the argument {' and '.join(unknown)} is not supported")
        try:
            signature.bind(*given.args, **(settings | kwargs | supplied(None)))
        except TypeError as error:
            raise ModelError(f"its arguments and settings do not fit: {error}") from None
        return Arguments(given.args, settings | kwargs)

    def compute(call: LayerCall) -> Any:
        return function(*call.args, **(settings | call.kwargs | supplied(call)))

    return Layer(compute, outputs=None, bind=bind)


def _takes(signature: inspect.Signature, key: str) -> bool:
    parameters = signature.parameters
    return key in parameters or any(it.kind is it.VAR_KEYWORD for it in parameters.values())


def _declare(config: Config, paths: Sequence[str]) -> dict[str, Weight]:
    owners = {"": config}
    declared = {}
    for path in paths:
        scope, _, role = path.rpartition("/")
        if scope not in owners:
            owners[scope] = config
            for part in scope.split("/"):
                owners[scope] = owners[scope].part(part)
        declared[path] = owners[scope].weight(role, None)
    return declared
