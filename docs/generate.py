"""Writes the pages that are generated from the code. `make docs` runs it; a test checks them."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

import glbackend as gb
from glbackend import numpy, pictures, viz
from glbackend.engine.backends import Backend
from glbackend.engine.registry import GRADIENTS, KERNELS
from glbackend.parity import ROWS

_KERNELS_INTRODUCTION = """\
# Kernels

Generated from the registries by `make docs`. `run_kernel(name, inputs, attrs)` runs any of these.

- `?` marks an input or attr that may be left out. `tensors` is a list. Index inputs are int32.
- A **host** kernel reads its inputs back and runs on the CPU, so `jit` cannot capture it. The rest
  are fragment programs, which also run as compute shaders.
- A gradient marked **twice** is checked to second order by `glbackend parity`. Differentiating
  through a kernel that has none raises a `GradientError` that names it. Kernels whose result is
  int32 or bool need none, and contribute zero.

| Kernel | Inputs | Attrs | dtypes | Runs on | Gradient |
| --- | --- | --- | --- | --- | --- |
"""

_API_INTRODUCTION = """\
# API reference

Generated from the docstrings by `make docs`. The public API is the `__all__` of `glbackend`,
`glbackend.numpy`, `glbackend.optimizers`, `glbackend.pictures` and `glbackend.viz`. Wherever an op
takes a tensor, it also takes an array, a nested list or a scalar. Wherever it takes `keep_dims=` or
`dim=`, it also takes `keepdims=` or `axis=`. [glbackend.numpy](numpy.md#tensor) lists the methods
that a `Tensor` shares with NumPy's arrays.
"""

_NUMPY_FAMILIES = {
    "Constants, dtypes and shapes": ("constants", "inspection"),
    "Creation": ("creation", "grids"),
    "Arithmetic and rounding": ("arithmetic", "floats"),
    "Powers, logarithms and trigonometry": ("functions",),
    "Comparisons, logic and bits": ("logic",),
    "Shapes and axes": ("axes", "joining", "padding"),
    "Indexing and selection": ("indexing", "selection"),
    "Triangles and diagonals": ("matrices",),
    "Reductions": ("reductions", "nans"),
    "Running totals, differences and interpolation": ("sequences",),
    "Statistics": ("statistics", "histograms"),
    "Sorting and sets": ("sorting", "sets"),
    "Products": ("products",),
    "In `linalg`": ("linalg",),
    "In `fft`": ("fft",),
}


def kernels_page() -> str:
    rows = []
    for name, kernel in sorted(KERNELS.items()):
        inputs = [key + "?" * (key not in kernel.required_inputs) for key in kernel.inputs]
        attrs = [key + "?" * (key in kernel.defaults) for key in sorted(kernel.attrs or ())]
        gradient = "" if name not in GRADIENTS else "twice" if ROWS[name].second_order else "yes"
        cells = [name, *map(", ".join, (inputs, attrs, kernel.dtypes))]
        rows.append(
            f"| {' | '.join(cells)} | {'host' if kernel.host else 'shader'} | {gradient} |\n"
        )
    return _KERNELS_INTRODUCTION + "".join(rows)


def _signature(item: Any) -> str:
    parameters = inspect.signature(item).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    text = str(inspect.Signature(bare)).replace(repr(pictures.DEFAULT_PICTURE), "DEFAULT_PICTURE")
    return re.sub(r"<function (\w+) at \w+>", r"\1", text)


def _entry(name: str, item: Any) -> str:
    """A list item: the signature and the docstring, then a class's documented members."""
    first, *rest = (inspect.getdoc(item) or "").split("\n")
    title = name + (_signature(item) if inspect.isfunction(item) else "")
    lines = [f"- `{title}`: {first}", *(f"  {line}".rstrip() for line in rest)]
    if inspect.isclass(item):
        for key, member in vars(item).items():
            is_member = inspect.isfunction(member) or isinstance(member, property)
            if is_member and member.__doc__ and not key.startswith("_"):
                lines += [f"  {line}".rstrip() for line in _entry(key, member).split("\n")]
    return "\n".join(lines)


def _section_of(name: str, item: Any) -> str:
    package = item.__module__.split(".")[1:]
    if package[0] == "ops":
        return f"Ops: {package[1].replace('_', ' ')}"
    return "Errors" if name.endswith(("Error", "Warning")) else "Core"


def _numpy_families() -> list[str]:
    """Only the names, by family: NumPy's documentation says what each does."""
    families = []
    for title, modules in _NUMPY_FAMILIES.items():
        names = [name for module in modules for name in getattr(numpy, module).__all__]
        line = f"- {title}: " + ", ".join(f"`{name}`" for name in sorted(names))
        families.append(textwrap.fill(line, 100, subsequent_indent="  "))
    return ["[glbackend.numpy](numpy.md) says where these differ from NumPy's.\n", *families]


def api_page() -> str:
    sections: dict[str, list[str]] = defaultdict(list)
    for name in gb.__all__:
        item = getattr(gb, name)
        if inspect.isfunction(item) or (inspect.isclass(item) and item.__module__ != "typing"):
            sections[_section_of(name, item)].append(_entry(name, item))
    sections["Core"].append(_entry("backend()", Backend))
    sections["Core"].append(
        "- `Define`, `Size`, `Uniform`: see [Custom kernels](custom-kernels.md)."
    )
    for module in (gb.optimizers, pictures, viz):
        items = {name: getattr(module, name) for name in module.__all__}
        entries = [_entry(name, item) for name, item in items.items() if callable(item)]
        sections[f"Module `{module.__name__}`"] = entries
    sections["Module `glbackend.numpy`"] = _numpy_families()
    body = [f"\n## {title}\n\n" + "\n".join(sections[title]) + "\n" for title in sorted(sections)]
    return _API_INTRODUCTION + "".join(body)


PAGES = {"kernels.md": kernels_page, "api.md": api_page}

if __name__ == "__main__":
    for file, write in PAGES.items():
        Path(__file__).with_name(file).write_text(write(), encoding="utf-8")
