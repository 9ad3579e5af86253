"""What the onnx package's schemas say of an op: its attributes, result types and function body."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from onnx import AttributeProto, FunctionProto, NodeProto, TensorProto, TypeProto, defs, helper
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError

from ...common.dtypes import INT32_MAX
from ...common.errors import ModelError
from .elements import FLOAT, Element, element_of
from .nodes import OnnxNode

_TYPE_ATTRS = ("to", "dtype", "output_dtype", "output_datatype")
# ONNX Runtime's own ops have no schema here, but give one name the same kind in all of them.
_USUAL_KINDS = {
    AttributeProto.FLOAT: "alpha beta clip epsilon mask_filter_value scale softcap",
    AttributeProto.FLOATS: "activation_params",
    AttributeProto.INT: """K N axis block_size group groups kv_num_heads local_window_size num_heads
        opset quantize_axis rotary_embedding_dim""",
    AttributeProto.STRINGS: "activations",
    AttributeProto.INTS: "dilations kernel_shape pads qkv_hidden_sizes strides",
}


@functools.lru_cache(maxsize=4096)
def find_schema(domain: str, op: str, opset: int) -> defs.OpSchema | None:
    version = min(opset, INT32_MAX)  # the onnx package takes no larger number
    return defs.get_schema(op, version, domain) if defs.has(op, version, domain) else None


def unknown_attrs(
    schema: defs.OpSchema | None, attrs: Mapping[str, AttributeProto], *, is_ours: bool
) -> list[str]:
    """Those that the schema lacks. One of the wrong kind is an error, if we know the op at all."""
    kinds = _attr_kinds(schema) if schema or is_ours else {}
    for name, attr in attrs.items():
        if kinds.get(name, attr.type) != attr.type:
            raise ModelError(f"its attribute {name} is of the wrong kind")
    return [name for name in attrs if schema and name not in kinds and not name.startswith("_")]


@functools.lru_cache(maxsize=4096)
def _attr_kinds(schema: defs.OpSchema | None) -> dict[str, int]:
    if schema is None:
        return {name: kind for kind, names in _USUAL_KINDS.items() for name in names.split()}
    return {name: attr.type.value for name, attr in schema.attributes.items()}  # type: ignore[attr-defined]


def defaults_of(schema: defs.OpSchema) -> list[AttributeProto]:
    return [attr.default_value for attr in schema.attributes.values() if attr.default_value.name]


def result_types(node: OnnxNode, schema: defs.OpSchema | None) -> list[Element]:
    """Each output's element type. Declared types are not used: files often lack or mistake them."""
    given = [element for element in node.input_types if element is not None]
    named = [node.attrs[name] for name in _TYPE_ATTRS if node.attrs.get(name)]
    usual = element_of(named[0]) if named else next(iter(given), FLOAT)
    if schema is None or named:
        return [usual] * len(node.outputs)
    inputs, outputs, fixed = _type_variables(schema)
    pairs = zip(inputs, node.input_types, strict=False)
    bound = fixed | {variable: element for variable, element in pairs if element is not None}
    variables = [outputs[min(place, len(outputs) - 1)] for place in range(len(node.outputs))]
    return [bound.get(variable, usual) for variable in variables]


@functools.lru_cache(maxsize=4096)
def _type_variables(schema: defs.OpSchema) -> tuple[list[str], list[str], dict[str, Element]]:
    """The variables of the inputs and the outputs, and the outputs' that have just one value."""
    fixed = {}
    for output in schema.outputs:
        if len(output.types) == 1 and (text := min(output.types)).startswith("tensor("):
            name = text.removeprefix("tensor(").removesuffix(")").upper()
            fixed[output.type_str] = element_of(TensorProto.DataType.Value(name))
    return [item.type_str for item in schema.inputs], [o.type_str for o in schema.outputs], fixed


def function_body(
    schema: defs.OpSchema, proto: NodeProto, attrs: Mapping[str, AttributeProto], node: OnnxNode
) -> FunctionProto | None:
    """The standard's definition of an op in terms of other ops, if it has one."""
    if versions := schema.function_opset_versions:  # type: ignore[attr-defined]
        data = schema.get_function_with_opset_version(_nearest(versions, node.opset))  # type: ignore[attr-defined]
        return FunctionProto.FromString(data)
    if not (versions := schema.context_dependent_function_opset_versions):  # type: ignore[attr-defined]
        return None
    call = NodeProto(op_type=proto.op_type, domain=proto.domain, output=proto.output)
    call.input.extend(proto.input[: len(node.inputs)])
    for name, attr in attrs.items():
        call.attribute.append(attr)
        call.attribute[-1].name = name
    types = [_type_message(element).SerializeToString() for element in node.input_types]
    try:
        data = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
            _nearest(versions, node.opset), call.SerializeToString(), types
        )
    except (RuntimeError, InferenceError, ValidationError) as error:
        raise ModelError(f"its inputs and attributes do not fit: {error}") from None
    return FunctionProto.FromString(data) if data else None


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _type_message(element: Element | None) -> TypeProto:
    if element is None:
        return TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(element), None)
