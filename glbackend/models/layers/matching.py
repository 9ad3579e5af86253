"""Finds each layer's weights among a file's, by name or by position.

Writers differ in how much of a layer's surroundings they put in a name: one kernel may be
"lstm/kernel", "lstm/lstm_cell_2/kernel:0", "model/lstm/lstm_cell/kernel" or "lstm/vars/0".
A .keras file goes by position: "layers/dense_1/vars/0" is in the second Dense, whatever its name.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from ...common.errors import ModelError
from ...common.packing import StoredArray
from ...common.shapes import fits_declared
from .config import Inventory, Weight, some

Rank = tuple[int, list[bool], int]

_LONGEST_LAYER_NAME = 8  # in parts between slashes
_DIRECTION = re.compile(r"(forward|backward)_")
_COUNTER = re.compile(r"_\d+$")
_UNNAMED = re.compile(r"variable(?:_(\d{1,9}))?")  # Keras 3's names for weights without one
_POSITIONAL = re.compile(r"layers/[^/]+(/.+)?/vars/\d+")


def match_weights(
    inventory: Inventory, arrays: Mapping[str, StoredArray], set_aside: Collection[str]
) -> tuple[dict[str, StoredArray], dict[str, StoredArray]]:
    """Return the declared weights, under names that TF.js resolves, and the rest.

    The rest is what no layer declares, such as an optimiser's state. `set_aside` names the rest
    from before a save. Those are tried last, so that they cannot displace a renamed weight.
    """
    try:
        names = _new_names(inventory, {k: v for k, v in arrays.items() if k not in set_aside})
    except ModelError:
        if not set_aside:
            raise
        names = _new_names(inventory, arrays)
    used = {names[name]: array for name, array in arrays.items() if name in names}
    return used, {name: array for name, array in arrays.items() if name not in names}


def _new_names(inventory: Inventory, arrays: Mapping[str, StoredArray]) -> dict[str, str]:
    found = _by_position(inventory, arrays)
    if not (positional := bool(found)):
        index = _Index(inventory.scopes, arrays)
        found = _assign({weight: index.candidates(weight) for weight in inventory.weights})
    claims = defaultdict(set)
    for weight, name in found.items():
        claims[_tfjs_name(weight)].add(name)
    renamed: dict[str, str] = {}
    for weight, name in found.items():
        _check(weight, name, arrays[name])
        own, parts = _tfjs_name(weight), name.split("/")
        resolves = own in (name, "/".join(parts[:-2] + parts[-1:]))
        clashes = len(claims[own]) > 1 or own in arrays
        if positional and clashes:  # a file's names must be all positions, or none
            own, clashes = "/".join([*weight.place.path[1:], weight.roles[0]]), False
        weight.name = renamed.setdefault(name, name if resolves or clashes else own)
    return renamed


def _by_position(inventory: Inventory, arrays: Mapping[str, StoredArray]) -> dict[Weight, str]:
    """The weights of a .keras file, or nothing if the file's names are not positions."""
    names = {path: name for name in arrays if _POSITIONAL.fullmatch(path := _position(name))}
    # Some writers use the same form with layers' own names, as in "layers/my_head/vars/0".
    # One such folder shows that the file goes by name.
    places = {config.place.position[1] for config in inventory.configs if config.place.position}
    if not names or not (inventory.scopes - places).isdisjoint(it.split("/")[1] for it in names):
        return {}
    found = {}
    by_name = defaultdict(set)
    for weight in inventory.weights:
        if (path := "/".join([*weight.place.position, "vars", str(weight.number)])) in names:
            found[weight] = names[path]
            by_name[_tfjs_name(weight)].add(names[path])
    # A layer that two models share is stored once, in the first.
    absent = [weight for weight in inventory.weights if weight not in found]
    _refuse_missing([weight for weight in absent if len(by_name[_tfjs_name(weight)]) != 1])
    return found | {weight: min(by_name[_tfjs_name(weight)]) for weight in absent}


def _position(name: str) -> str:
    """Releases and systems differ in separators, in private names, and in the list of layers."""
    parts = [part.lstrip("_") for part in re.split(r"[/\\]", name)]
    return "/".join("layers" if it == "layer_checkpoint_dependencies" else it for it in parts)


def _refuse_missing(weights: list[Weight]) -> None:
    if weights:
        raise ModelError(f"these weights are missing: {some(list(map(_tfjs_name, weights)))}")


def _assign(candidates: dict[Weight, dict[str, Rank]]) -> dict[Weight, str]:
    """The clearest matches go first. Only a layer that two models share takes a name twice."""
    _refuse_missing([weight for weight, ranks in candidates.items() if not ranks])
    found: dict[Weight, str] = {}
    taken: set[str] = set()
    for weight in sorted(candidates, key=lambda it: max(candidates[it].values()), reverse=True):
        ranks = candidates[weight]
        free = ranks.keys() - taken or ranks.keys()
        top = max(ranks[name] for name in free)
        if len(best := sorted(name for name in free if ranks[name] == top)) > 1:
            raise ModelError(f"{_tfjs_name(weight)} could be any of the weights {some(best)}")
        found[weight] = best[0]
        taken.add(best[0])
    return found


class _Index:
    def __init__(self, scopes: set[str], names: Mapping[str, StoredArray]) -> None:
        self._scopes = scopes | {"forward_", "backward_"}
        self._mentions: dict[str, set[str]] = {}
        self._names: dict[tuple[str, str], list[str]] = defaultdict(list)  # by mention and role
        unnamed = defaultdict(list)
        for name in names:
            *parts, role = name.removesuffix(":0").split("/")
            self._mentions[name] = self._mentioned(parts)
            self._add(name, role)
            if counted := _UNNAMED.fullmatch(role):
                unnamed[tuple(parts)].append((int(counted[1] or 0), name))
        for group in unnamed.values():
            for number, (_, name) in enumerate(sorted(group)):
                self._add(name, str(number))

    def _add(self, name: str, role: str) -> None:
        for mention in self._mentions[name]:
            self._names[mention, role].append(name)

    def candidates(self, weight: Weight) -> dict[str, Rank]:
        """The names that mention the weight's place and no other, ranked by how much they say."""
        place = weight.place
        own = {run for name in place.path for run in _runs(name.split("/"))}
        own |= {found[0] for name in place.owners[1:] if (found := _DIRECTION.match(name))}
        ranks = {}
        keys = list(itertools.product(place.owners, (*weight.roles, str(weight.number))))
        if not weight.trainable:  # Keras 2 names a Normalization's just "mean" and "variance"
            keys.append(("", weight.roles[0]))
        for key in keys:
            for name in self._names.get(key, ()):
                mentions = self._mentions[name]
                if (mentions - own).isdisjoint(self._scopes):
                    innermost_first = [scope in mentions for scope in reversed(place.path)]
                    ranks[name] = (-len(own - mentions), innermost_first, -len(mentions - own))
        return ranks

    def _mentioned(self, parts: list[str]) -> set[str]:
        mentions = _runs(parts)
        for part in set(parts) - self._scopes:
            if direction := _DIRECTION.match(part):
                mentions.add(direction[0])
        if parts and mentions.isdisjoint(self._scopes):  # Keras may write "dense_1" for "dense"
            mentions.add(_COUNTER.sub("", parts[0]))
        return mentions


def _runs(parts: list[str]) -> set[str]:
    """The names that consecutive parts could make: a layer's own may have slashes."""
    return {"/".join(parts)} | {
        "/".join(parts[start : start + length])
        for start in range(len(parts))
        for length in range(1, _LONGEST_LAYER_NAME + 1)
    }


def _tfjs_name(weight: Weight) -> str:
    return weight.place.prefix + weight.roles[0]


def _check(weight: Weight, name: str, array: StoredArray) -> None:
    if array.dtype != "float32":
        raise ModelError(f"the weight {name} must be float32, got {array.dtype}")
    if not fits_declared(array.shape, weight.shape):
        raise ModelError(f"the weight {name} must have shape {weight.shape}, got {array.shape}")
