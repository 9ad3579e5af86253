"""The packages are in one order, each importing only those before it, and no files in a circle."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "glbackend"
ORDER = """common glsl device engine kernels ops gradients compiler transforms numpy optimizers
interop models tiling pictures export parity tuning viz cli""".split()  # noqa: SIM905
ONLY_IMPORTER = {"moderngl": "device", "glfw": "viz"}


def name_of(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


FILES = {name_of(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(path):
    """The modules that a file imports: anywhere in it, even for type checkers alone."""
    package = ["glbackend", *path.relative_to(PACKAGE).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = ".".join(base + ([node.module] if node.module else []))
            for alias in node.names:
                yield name if (name := f"{module}.{alias.name}") in FILES else module


def test_every_package_has_its_place():
    assert sorted(ORDER) == sorted(
        {name.split(".")[1] for name in FILES if "." in name} - {"__main__"}
    )


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_earlier_ones(package):
    allowed = ORDER[: ORDER.index(package) + 1]
    for path in (PACKAGE / package).rglob("*.py"):
        for top, *rest in (name.split(".") for name in imports_of(path)):
            assert ONLY_IMPORTER.get(top, package) == package, f"{path} imports {top}"
            assert top != "glbackend" or (rest and rest[0] in allowed), f"{path} imports {rest}"


def test_no_files_import_each_other_in_a_circle():
    graph = {name: set(imports_of(path)) & FILES.keys() - {name} for name, path in FILES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)
