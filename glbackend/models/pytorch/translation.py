"""Turns one trace into an ONNX graph, with PyTorch's exporter."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind, OutputSpec, TensorArgument
from torch.utils import _pytree as pytree

from .detaching import mark_detached, written_inputs
from .examples import Example
from .guards import SizeGuards, guards_of
from .mends import mend
from .tracing import exporting, graph_modules

STATE = "state/"  # in front of the name of each initializer that is a parameter or a buffer


@dataclass(frozen=True)
class ModuleTranslation:
    """One mode of a module."""

    onnx: Any  # the exporter's model. Its outputs are `outputs`, and then `updates`
    program: ExportedProgram  # as it was translated: ONNX's values have its nodes' names
    operations: set[Any]  # the ops of the trace
    structure: Any  # of what `forward` returns
    places: list[int]  # of the outputs among its leaves, which may also hold constants and None
    outputs: list[str]  # by the names that users see
    updates: list[str]  # the buffers and parameters that a call changes
    sizes: SizeGuards


def translate(program: ExportedProgram, example: Example) -> ModuleTranslation:
    """This changes `program`."""
    parts, signature = graph_modules(program), program.graph_signature
    operations = {n.target for part in parts for n in part.graph.nodes if n.op == "call_function"}
    constants = {*signature.inputs_to_buffers, *signature.inputs_to_lifted_tensor_constants}
    structure, paths = program.call_spec.out_spec, _output_paths(program)
    state = {**signature.inputs_to_parameters, **signature.inputs_to_buffers}
    written = [node for node in written_inputs(program.graph_module) if node.name in state]
    with exporting(), torch.no_grad():
        for part in reversed(parts):
            mark_detached(part, constants)
        _add_outputs(program, written)
        for part in graph_modules(program):
            mend(part)
            part.recompile()
        # The optimiser would merge and rename weights, and jit folds constants anyway.
        exported = torch.onnx.export(
            program, dynamic_shapes=example.dynamic_shapes, optimize=False, verbose=False
        )
    _name_state(exported.model.graph, exported.exported_program)
    return ModuleTranslation(
        onnx=exported.model,
        program=exported.exported_program,
        operations=operations,
        structure=structure,
        places=list(paths),
        outputs=_name_outputs(paths.values(), [out.name for out in exported.model.graph.outputs]),
        updates=[state[node.name] for node in written],
        sizes=guards_of(exported.exported_program),
    )


def _name_state(graph: Any, program: ExportedProgram) -> None:
    """The exporter renames a buffer such as `mean` if an input or an op has that name."""
    signature = program.graph_signature
    names = {**signature.inputs_to_parameters, **signature.inputs_to_buffers}
    for value in list(graph.initializers.values()):
        if name := names.get(value.metadata_props.get("pkg.torch.onnx.original_node_name")):
            value.name = STATE + name


def _add_outputs(program: ExportedProgram, written: list[torch.fx.Node]) -> None:
    """Also return the last values of `written`, and bring the signature up to date."""
    graph, end = program.graph, program.graph.output_node()
    specs, call = program.graph_signature.output_specs, program.module_call_graph[0].signature
    for node in written:
        with graph.inserting_before(end):
            last = graph.call_function(torch.ops.aten.clone.default, (node,))
        last.meta["val"] = node.meta["val"]
        end.args = ((*end.args[0], last),)
        specs.append(OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(last.name), None))
    for spec, result in zip(specs, end.args[0], strict=True):
        if isinstance(spec.arg, TensorArgument):
            spec.arg = TensorArgument(result.name)
    call.out_spec = pytree.tree_structure([0] * len(specs))


def _output_paths(program: ExportedProgram) -> dict[int, Any]:
    """Where each tensor lies in what `forward` returns."""
    specs = program.graph_signature.output_specs
    tree = pytree.tree_unflatten([object() for _ in specs], program.call_spec.out_spec)
    pairs = zip(pytree.tree_flatten_with_path(tree)[0], specs, strict=True)
    return {i: path for i, ((path, _), spec) in enumerate(pairs) if not hasattr(spec.arg, "value")}


def _name_outputs(paths: Iterable[Any], values: list[str]) -> list[str]:
    """An output that lies in a dict or a named tuple is named by its path, as `hidden.0`."""
    names: list[str] = []
    for place, (path, value) in enumerate(zip(paths, values, strict=False)):
        is_named = not all(isinstance(step, pytree.SequenceKey) for step in path)
        name = ".".join(map(_step_name, path)) if is_named else value
        names.append(f"{name}/{place}" if name in names else name)
    return names


def _step_name(step: Any) -> str:
    return next(str(getattr(step, key)) for key in ("key", "name", "idx") if hasattr(step, key))
