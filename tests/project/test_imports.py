"""Each layer imports only from the layers above it."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "glbackend"
LAYERS = [
    {"common"},
    {"glsl"},
    {"device"},
    {"engine"},
    {"kernels"},
    {"ops"},
    {"gradients"},
    {"compiler", "numpy"},
]
ONLY_IMPORTER = {"moderngl": {"device"}, "glfw": {"viz"}}


def layer_of(name):
    return next((depth for depth, names in enumerate(LAYERS) if name in names), len(LAYERS))


def imports_of(path):
    package = ["glbackend", *path.relative_to(PACKAGE).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


@pytest.mark.parametrize("name", sorted({p.stem for p in PACKAGE.glob("[!_]*")} - {"py"}))
def test_import_order(name):
    for path in [*PACKAGE.glob(f"{name}.py"), *PACKAGE.glob(f"{name}/**/*.py")]:
        for top, *rest in imports_of(path):
            assert name in ONLY_IMPORTER.get(top, {name}), f"{path} imports {top}"
            if top == "glbackend" and rest:
                assert layer_of(rest[0]) <= layer_of(name), f"{path} imports {rest[0]}"
