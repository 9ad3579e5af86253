"""Keeps what `detach` and `no_grad` say, which PyTorch's exporter drops.

A marker makes a new tensor. Put on the result of `detach`, it would cut that off from the memory
that it shares, and `x.detach().mul_(2)` would no longer change `x`. So markers go where such a
tensor is read.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule, Node, has_side_effect
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils import _pytree as pytree

from .markers import is_inexact, only_gradient, refusing_gradient, stop_gradient

aten = torch.ops.aten

_DETACHING = {aten.detach, aten.detach_}
# Autograd does not follow these, though their translations have gradients.
_UNFOLLOWED = {aten.item, aten._local_scalar_dense, aten.linspace, aten.logspace, aten.normal}
# With nothing to do, these return their argument itself, which keeps its gradient under no_grad.
_MAY_DO_NOTHING = {aten.to, aten.type_as, aten.contiguous, aten.dropout}
# In training these update their running statistics, although their schemas do not say so.
_NORMALIZING = {aten.batch_norm.default, aten.instance_norm.default}


def mark_detached(module: GraphModule, constants: set[str]) -> None:
    """`constants` names the placeholders that never have a gradient."""
    without_grad = _inline_regions(module)
    inputs = module.graph.find_nodes(op="placeholder")
    live = {_memory(node) for node in inputs if node.name not in constants}  # may have a gradient
    detached: set[Node] = set()  # views of live memory that have none
    for node in list(module.graph.nodes):
        op, is_off = getattr(node.target, "overloadpacket", None), node in without_grad
        sources = [source for source in node.all_input_nodes if _is_inexact(source)]
        base = next((source for source in sources if _memory(source) == _memory(node)), None)
        if node.target is operator.getitem and sources:
            base = sources[0]
            if _memory(base) in live:
                live.add(_memory(node))
        is_write = base is not None and _writes(node) and op not in _DETACHING
        keeps_tensor = is_write or op in _MAY_DO_NOTHING
        if base and (base in detached or op in _DETACHING or (is_off and not keeps_tensor)):
            detached.add(node)
        is_unrecorded_write = is_write and (is_off or base in detached) and _memory(node) in live
        for source in sources:
            if source is base or _memory(source) not in live:
                continue
            if is_off or source in detached or op in _UNFOLLOWED:
                _mark(node, source, stop_gradient)
            elif is_unrecorded_write:
                _mark(node, source, _written_to_detached)
            else:
                live.add(_memory(node))
        if is_unrecorded_write and base is node.args[0]:
            node.target, node.args = _write_unrecorded, (node.target, *node.args)


def written_inputs(module: GraphModule) -> list[Node]:
    """The placeholders that are changed in place, through any view."""
    parts = [part for part in module.modules() if isinstance(part, GraphModule)]
    written = set()
    for node in (node for part in parts for node in part.graph.nodes):
        if node.target is aten.copy_.default:  # for `self.buffer = value`, its `meta` is value's
            written.add(_memory(node.args[0]))
        elif _writes(node):
            written.add(_memory(node))
        elif node.target in _NORMALIZING and node.args[5]:
            written.update(_memory(running) for running in node.args[3:5] if running)
    return [node for node in module.graph.find_nodes(op="placeholder") if _memory(node) in written]


def _inline_regions(module: GraphModule) -> set[Node]:
    """Replace each `no_grad` or `enable_grad` region by its nodes. Return those of the first."""
    graph, without_grad = module.graph, set()
    target = torch.ops.higher_order.wrap_with_set_grad_enabled
    for region in graph.find_nodes(op="call_function", target=target):
        is_on, attribute, *arguments = region.args
        body = getattr(module, attribute.target)
        copies = dict(zip(body.graph.find_nodes(op="placeholder"), arguments, strict=True))
        with graph.inserting_before(region):
            results = graph.graph_copy(body.graph, copies)
        for node, copy in copies.items():
            if node.op == "get_attr":
                copy.target = f"{attribute.target}_{node.target}"
                setattr(module, copy.target, getattr(body, node.target))
            elif node.op != "placeholder" and not is_on:
                without_grad.add(copy)
        for user in list(region.users):
            result = results[user.args[1]]
            user.replace_all_uses_with(result)
            graph.erase_node(user)
        graph.erase_node(region)
        graph.erase_node(attribute)
        delattr(module, attribute.target)
    return without_grad


def _is_inexact(node: Node) -> bool:
    return any(map(is_inexact, pytree.tree_leaves(node.meta.get("val"))))


def _memory(node: Node) -> Any:
    """Equal for the nodes whose tensors share their memory."""
    values = pytree.tree_leaves(node.meta.get("val"))
    is_tensor = node.op != "output" and values and isinstance(values[0], torch.Tensor)
    return StorageWeakRef(values[0].untyped_storage()).cdata if is_tensor else node


def _writes(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable)


def _mark(reader: Node, source: Node, marker: Callable[[torch.Tensor], torch.Tensor]) -> None:
    with reader.graph.inserting_before(reader):
        marked = reader.graph.call_function(marker, (source,))
    marked.meta = dict(source.meta)
    reader.replace_input_with(source, marked)


def _written_to_detached(x: torch.Tensor) -> torch.Tensor:
    return refusing_gradient(x, [x], "a tensor is changed in place through its detached view")


@has_side_effect  # type: ignore[untyped-decorator]
def _write_unrecorded(op: Any, target: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
    """An op in place that autograd does not see: the values change, and the gradient does not."""
    old = target.clone()
    op(target, *args, **kwargs)
    return target.copy_(stop_gradient(target) + only_gradient(old, old.isfinite()))
