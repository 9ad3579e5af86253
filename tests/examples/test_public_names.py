"""The examples use only what the API reference lists, so that users can copy from them."""

import ast
import importlib

import pytest
from support import ROOT

PUBLIC_MODULES = ("", ".numpy", ".optimizers", ".pictures", ".viz")
PUBLIC = {
    f"glbackend{module}": importlib.import_module(f"glbackend{module}").__all__
    for module in PUBLIC_MODULES
}


def private_names(source):
    """The names in glbackend that `source` imports or reaches through a module, but should not."""
    nodes, bound, used = list(ast.walk(ast.parse(source))), {}, set()
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                used.add(name := f"{node.module}.{alias.name}")
                bound[alias.asname or alias.name] = name
            else:
                used.add(alias.name)
                root = alias.name.partition(".")[0]
                bound[alias.asname or root] = alias.name if alias.asname else root
    for node in nodes:
        if isinstance(node, ast.Attribute):
            root, _, rest = ast.unparse(node).partition(".")
            if root in bound:
                used.add(f"{bound[root]}.{rest}")
    return {name for name in used if name.split(".")[0] == "glbackend" and not is_public(name)}


def is_public(name):
    module, *rest = name.split(".")
    while rest and f"{module}.{rest[0]}" in PUBLIC:
        module += f".{rest.pop(0)}"
    return not rest or rest[0].partition("(")[0] in PUBLIC[module]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_uses_only_public_names(path):
    assert not private_names(path.read_text("utf-8"))


@pytest.mark.parametrize(
    "source",
    [
        "import glbackend.engine",
        "from glbackend import kernels",
        "from glbackend.viz.canvas import Canvas",
        "from glbackend import viz; viz.canvas",
        "import glbackend as gb; gb.engine.state",
        "import glbackend as gb; gb.optimizers.rules",
    ],
)
def test_a_private_name_is_noticed(source):
    assert private_names(source)
