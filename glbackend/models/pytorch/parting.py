"""Finds the first op whose result in a model is not PyTorch's."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch.fx import Node

from ..base import Model
from .closeness import as_array, is_close
from .translation import ModuleTranslation


def first_difference(
    model: Model, mode: ModuleTranslation, inputs: Mapping[str, torch.Tensor], rounding: float
) -> str | None:
    """PyTorch runs each op on the model's own values, so that errors do not add up."""
    program = mode.program
    names = {value.name for node in mode.onnx.graph for value in node.outputs}
    nodes = [node for node in program.graph.nodes if isinstance(node.meta.get("val"), torch.Tensor)]
    wanted = tuple(node.name for node in nodes if node.name in names)
    given = model._check_inputs({name: as_array(x) for name, x in inputs.items()})
    stored = {**program.state_dict, **program.constants}
    arguments = [
        inputs.get(spec.arg.name, getattr(spec.arg, "value", None))
        if spec.kind is InputKind.USER_INPUT
        else stored[spec.target].detach()
        for spec in program.graph_signature.input_specs
    ]
    ours = model._evaluate(model._weights, given, wanted)
    follower = _Follower(program.graph_module, ours, rounding)
    follower.run(*arguments)
    return follower.parted and _place_of(follower.parted)


class _Follower(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, ours: Mapping[str, Any], rounding: float) -> None:
        super().__init__(module)
        self._ours, self._rounding = ours, rounding
        self.parted: Node | None = None

    def run_node(self, node: Node) -> Any:
        theirs = None if self.parted else super().run_node(node)
        if theirs is None or node.name not in self._ours:
            return theirs
        ours, op = self._ours[node.name].numpy(), _op_of(node)
        is_random = torch.Tag.nondeterministic_seeded in getattr(op, "tags", ())
        is_onnx = getattr(op, "namespace", "") == "onnx_symbolic"  # PyTorch gives zeros for those
        if not (is_random or is_onnx or is_close(ours, as_array(theirs), self._rounding)):
            self.parted = node
        value = torch.tensor(ours)
        return (torch.view_as_complex(value) if theirs.is_complex() else value).to(theirs)


def _op_of(node: Node) -> Any:
    return node.args[0].target if node.target is operator.getitem else node.target


def _place_of(node: Node) -> str:
    """The op, the part of the module that calls it, and the last line of the user's code."""
    parts = [f" in {path}" for path, _ in node.meta.get("nn_module_stack", {}).values() if path]
    frames = re.findall(r'File "(.*)", line (\d+), in forward', node.meta.get("stack_trace") or "")
    lines = [f" ({path}:{line})" for path, line in frames if not path.startswith(torch.__path__[0])]
    return "".join([str(_op_of(node)), *parts[-1:], *lines[-1:]])
