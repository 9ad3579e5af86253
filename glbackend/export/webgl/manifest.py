"""Writes a schedule as the textures, programs and passes that web/manifest.d.ts describes."""

from __future__ import annotations

import math
from functools import partial

from ...common.dtypes import INT32
from ...common.shapes import ceil_div
from ...compiler.capture import TensorType
from ...engine import backend
from ...glsl.layout import Layout
from .passes import Json, Passes
from .pictures import PictureSettings, picture_shader, picture_shape
from .recording import NamedSchedule


def build_manifest(named: NamedSchedule, settings: PictureSettings) -> tuple[Json, bytes]:
    """Return the manifest, and the weights that it points into."""
    laid_out = Passes(backend(), named.schedule)
    layouts, programs = laid_out.layouts, laid_out.programs
    shape_of = partial(picture_shape, prefers_first=settings.prefers_first)
    first_picture = next(filter(None, (shape_of(*item) for item in named.inputs.values())), None)

    def port(name: str, tensor: TensorType, number: int, is_input: bool) -> Json:
        shape, dtype = tensor
        size = math.prod(shape) * dtype.words
        found = {"name": name, "shape": shape, "dtype": dtype.name, "size": size, "texture": number}
        picture = shape_of(shape, dtype, like=None if is_input else first_picture)
        found["isPicture"] = picture is not None
        if picture is None:
            return found
        width, kind = layouts[number].width, "from_picture" if is_input else "to_picture"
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

    inputs = zip(named.inputs.items(), laid_out.arguments, strict=True)
    outputs = zip(named.outputs.items(), laid_out.results, strict=False)
    manifest = {
        "inputs": [port(*item, number, is_input=True) for item, number in inputs],
        "outputs": [port(*item, number, is_input=False) for item, number in outputs],
        "limits": _limits(layouts, laid_out.passes),
        "weightBytes": len(laid_out.weights),
        "textures": [
            {"width": layout.width, "height": layout.height, "planes": layout.planes}
            | _formats(layout)
            | ({"content": laid_out.contents[number]} if number in laid_out.contents else {})
            for number, layout in enumerate(layouts)
        ],
        "passes": laid_out.passes,
        "loops": laid_out.loops,
        **programs.described(),
    }
    if named.complaints:
        witnesses = TensorType((len(named.complaints),), INT32)
        manifest["checks"] = port("checks", witnesses, laid_out.results[-1], is_input=False) | {
            "messages": [complaint[1:] for complaint in named.complaints]
        }
    return manifest, bytes(laid_out.weights)


def _formats(layout: Layout) -> Json:
    """WebGL's names for how a texture is stored, and for the arrays that fill it."""
    return {
        "storage": layout.image_format.upper(),
        "format": "RGBA_INTEGER" if layout.is_integer else "RGBA",
        "type": "INT" if layout.is_integer else "HALF_FLOAT" if layout.is_half else "FLOAT",
    }


def _limits(layouts: list[Layout], passes: list[Json]) -> list[tuple[str, int]]:
    words = max((len(item["parameters"]) for item in passes), default=0)
    return [
        ("MAX_TEXTURE_SIZE", max(max(layout.width, layout.height) for layout in layouts)),
        ("MAX_DRAW_BUFFERS", max(layout.planes for layout in layouts)),
        ("MAX_FRAGMENT_UNIFORM_VECTORS", words // 4),
    ]
