"""Writes a graph as the textures, programs and passes that web/manifest.d.ts describes."""

from __future__ import annotations

import math
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import ceil_div
from ...compiler.capture import TensorType
from ...compiler.graph import Graph, Node, Value
from ...compiler.memory import assign_textures
from ...device.textures import Inline
from ...glsl.accessors import Input
from ...glsl.assemble import assemble
from ...glsl.layout import Layout
from .pictures import PictureSettings, picture_shader, picture_shape
from .recording import NamedGraph, check_compiles

Json = dict[str, Any]

_PROMISED_SIDE = 2048  # of a viewport, on any device with WebGL 2


def build_manifest(named: NamedGraph, settings: PictureSettings) -> tuple[Json, bytes]:
    """Return the manifest, and the weights that it points into."""
    graph = named.graph
    sizes = [math.prod(shape) * dtype.words for shape, dtype in named.outputs.values()]
    textures, programs = _Textures(graph, sizes), _Programs()
    blockings = {node.output: graph.output_of(node)[1] for node in graph.nodes}

    def graph_pass(node: Node) -> Json:
        description, output = node.description, textures.layout_of(node.output)
        inputs, numbers, scalars = [], [], b""
        for value, shape in node.inputs:
            if value.storage and isinstance(buffer := value.storage.buffer, Inline):
                inputs.append(Input(shape, buffer.layout))
                scalars += buffer.data
            else:
                inputs.append(Input(shape, textures.layout_of(value), blockings.get(value)))
                numbers.append(textures.numbers[value])
        shader = assemble(description, inputs, output, graph.profile.target_for(description))
        if not description.is_builtin:
            check_compiles(graph.backend, shader, description.name)
        return {
            "label": node.label,
            "program": programs.number_of(shader.vertex_text, shader.text, shader.samplers),
            "parameters": np.frombuffer(shader.uniform_data + scalars, np.int32).tolist(),
            "inputs": numbers,
            "output": textures.numbers[node.output],
            **_coverage(description.invocations, output),
        }

    shape_of = partial(picture_shape, prefers_first=settings.prefers_first)
    first_picture = next(filter(None, (shape_of(*item) for item in named.inputs.values())), None)

    def port(name: str, tensor: TensorType, value: Value, is_input: bool) -> Json:
        (shape, dtype), number = tensor, textures.numbers[value]
        size = math.prod(shape) * dtype.words
        found = {"name": name, "shape": shape, "dtype": dtype.name, "size": size, "texture": number}
        picture = shape_of(shape, dtype, like=None if is_input else first_picture)
        found["isPicture"] = picture is not None
        if picture is None:
            return found
        width, kind = textures.layouts[number].width, "from_picture" if is_input else "to_picture"
        fragment = picture_shader(kind, is_integer=dtype.is_integer)
        extent = (width, ceil_div(size, 4 * width)) if is_input else picture[:2]
        found["picture"] = {
            "label": kind,
            "program": programs.number_of(picture_shader("picture_vertex"), fragment, ()),
            "parameters": picture.parameters(width, settings if is_input else None),
            "inputs": [] if is_input else [number],
            "output": number,
            "extent": extent,
            "viewport": extent,
            "firstVertex": 0,
            "range": settings.levels.range_for(dtype),
        }
        found |= {"width": picture.width, "height": picture.height, "channels": picture.channels}
        found["crops"] = is_input and settings.crops
        return found

    passes = [graph_pass(node) for node in graph.nodes]
    inputs = zip(named.inputs.items(), graph.arguments, strict=True)
    outputs = zip(named.outputs.items(), graph.results, strict=True)
    manifest = {
        "inputs": [port(*item, value, is_input=True) for item, value in inputs],
        "outputs": [port(*item, value, is_input=False) for item, value in outputs],
        "limits": _limits(textures.layouts, passes),
        "weightBytes": len(textures.weights),
        "textures": textures.described(),
        "passes": passes,
        **programs.described(),
    }
    return manifest, bytes(textures.weights)


class _Textures:
    """Numbers the textures: those that passes write, then the arguments, then the constants."""

    def __init__(self, graph: Graph, result_sizes: list[int]) -> None:
        self.layouts, self.numbers = assign_textures(graph)
        self.weights = bytearray()
        self._contents: dict[int, tuple[int, int]] = {}
        self._graph = graph
        for value in graph.arguments:
            self._add(value, value.size)

        # Readers may give a constant different sizes. A scalar needs a texture only as a result.
        sizes: Counter[Value] = Counter()
        reads = [
            (v, math.prod(s)) for node in graph.nodes for v, s in node.inputs if not v.is_inline
        ]
        for value, size in (*reads, *zip(graph.results, result_sizes, strict=True)):
            sizes[value] = max(sizes[value], size)
        for value, size in sizes.items():
            if value.storage:
                self._contents[self._add(value, size)] = (len(self.weights), size)
                self.weights += self._stored_bits(value, size).tobytes()
                self.weights += bytes(-len(self.weights) % 4)  # typed arrays must be aligned

    def layout_of(self, value: Value) -> Layout:
        return self.layouts[self.numbers[value]]

    def described(self) -> list[Json]:
        return [
            {"width": layout.width, "height": layout.height, "planes": layout.planes}
            | _formats(layout)
            | ({"content": self._contents[number]} if number in self._contents else {})
            for number, layout in enumerate(self.layouts)
        ]

    def _add(self, value: Value, size: int) -> int:
        self.numbers[value] = number = len(self.layouts)
        profile, is_integer = self._graph.profile, value.dtype.is_integer
        self.layouts.append(profile.layout_for(size, is_integer, is_half=value.is_half))
        return number

    def _stored_bits(self, value: Value, size: int) -> Array:
        """Nothing is converted, so NaNs and floats that stand for bits arrive as they are."""
        assert value.storage
        buffer = value.storage.require_buffer()
        if isinstance(buffer, Inline):
            return np.frombuffer(buffer.data, np.int32, size)
        words: Array = self._graph.backend.device.call(buffer.read, size)
        return words


class _Programs:
    """Passes that differ only in their sizes share a program, and programs share sources."""

    def __init__(self) -> None:
        self._sources: dict[str, int] = {}
        self._programs: dict[tuple[tuple[int, ...], tuple[str, ...]], int] = {}

    def number_of(self, vertex: str, fragment: str, samplers: tuple[str, ...]) -> int:
        sources = self._sources
        stages = tuple(sources.setdefault(text, len(sources)) for text in (vertex, fragment))
        return self._programs.setdefault((stages, samplers), len(self._programs))

    def described(self) -> Json:
        programs = [{"stages": stages, "samplers": names} for stages, names in self._programs]
        return {"programs": programs, "sources": list(self._sources)}


def _formats(layout: Layout) -> Json:
    """WebGL's names for how a texture is stored, and for the arrays that fill it."""
    return {
        "storage": layout.image_format.upper(),
        "format": "RGBA_INTEGER" if layout.is_integer else "RGBA",
        "type": "INT" if layout.is_integer else "HALF_FLOAT" if layout.is_half else "FLOAT",
    }


def _coverage(positions: int, output: Layout) -> Json:
    """The viewport is doubled where the smallest device allows it; see runtime/vertex.glsl."""
    extent = min(positions, output.width), ceil_div(positions, output.width)
    is_doubled = 2 * max(extent) <= _PROMISED_SIDE
    viewport = [side * (1 + is_doubled) for side in extent]
    return {"extent": extent, "viewport": viewport, "firstVertex": 0 if is_doubled else 3}


def _limits(layouts: list[Layout], passes: list[Json]) -> list[tuple[str, int]]:
    words = max((len(item["parameters"]) for item in passes), default=0)
    return [
        ("MAX_TEXTURE_SIZE", max(max(layout.width, layout.height) for layout in layouts)),
        ("MAX_DRAW_BUFFERS", max(layout.planes for layout in layouts)),
        ("MAX_FRAGMENT_UNIFORM_VECTORS", words // 4),
    ]
