"""Turns nodes into routines: prunes them, and binds each to its op and attrs."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Sequence
from typing import Any

from ...common.errors import ModelError, printable
from ..document import malformed
from ..runtime import (
    CONTROL,
    MAX_DEPTH,
    WEIGHT,
    Edge,
    Instruction,
    Routine,
    check_node_count,
    dependencies_first,
)
from .attributes import FunctionName
from .binding import bind, unsupported_parts
from .loops import PREVIOUS, fold_loops
from .nodes import LibraryFunction, NodeDef, Nodes, parse_function
from .operations import OPERATIONS
from .operations.tables import TABLE_WRITERS

# Without these ops, every node is pure and always runs, so control inputs mean nothing.
_ORDER_MATTERS = {"Switch", "Enter", *TABLE_WRITERS}
_FUNCTION_ATTRS = ("then_branch", "else_branch", "cond", "body")


class Compiler:
    """Compiles one graph. `weights` has the names that its constants may have."""

    def __init__(self, nodes: Nodes, library: Any, weights: Container[str]) -> None:
        definitions = (library or {}).get("function") or []
        self._definitions = {item["signature"]["name"]: item for item in definitions}
        self._weights = weights
        self._routines: dict[str, Routine] = {}
        self.functions: dict[str, LibraryFunction] = {}
        self._depths: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        self.nodes = nodes

    def all_nodes(self) -> list[NodeDef]:
        """The nodes of the graph and of the functions that it has called."""
        graphs = [self.nodes, *(function.nodes for function in self.functions.values())]
        return [node for nodes in graphs for node in nodes.values()]

    def compile(self, feeds: Sequence[Edge], fetches: Sequence[Edge]) -> Routine:
        """Nodes that `fetches` do not need are never looked at, so they may be unsupported."""
        nodes = needed(self.nodes, feeds, fetches)
        called = dependencies_first(_callees(nodes), self._parse_function)
        bodies = {name: needed(*self.functions[name]) for name in called}
        _check_supported(itertools.chain(nodes, *bodies.values()))
        for name in (name for name in called if name not in self._routines):
            depths = [self._depths[callee] for callee in _callees(bodies[name])]
            self._depths[name] = 1 + max(depths, default=0)
            if self._depths[name] > MAX_DEPTH:
                raise ModelError(f"functions are nested more than {MAX_DEPTH} deep")
            self._sizes[name] = sum(map(self._size, bodies[name]))
            check_node_count(self._sizes[name])
            with malformed(f"function {name}"):
                self._routines[name] = self._compile(*self.functions[name])
        return self._compile(self.nodes, feeds, fetches)

    def _size(self, node: NodeDef) -> int:
        """The nodes that one run of `node` may reach. A branch takes only one of its sides."""
        return 1 + max((self._sizes[callee] for callee in _callees([node])), default=0)

    def _parse_function(self, name: str) -> list[str]:
        if name not in self._definitions:
            raise ModelError(f"the function {name} is not in the graph's library")
        with malformed(f"function {name}"):
            self.functions[name] = parse_function(self._definitions[name])
        return _callees(needed(*self.functions[name]))

    def _compile(self, nodes: Nodes, feeds: Sequence[Edge], fetches: Sequence[Edge]) -> Routine:
        ordered = _is_ordered(nodes)
        fed = {*feeds, *(Edge(edge.node, CONTROL) for edge in feeds)}
        instructions: dict[str, Instruction] = {}
        roots: list[str] = []

        def source(edge: Edge) -> Edge:
            node = nodes[edge.node]
            if node.op != "Const" or edge.port or edge in fed or (ordered and node.controls):
                return edge
            return self._weight(node)

        def makers(edges: Iterable[Edge]) -> list[Edge]:
            return [edge for edge in edges if edge not in fed and edge.port >= CONTROL]

        def visit(name: str) -> list[str]:
            node = nodes[name]
            inputs = [self._weight(node)] if node.op == "Const" else list(map(source, node.inputs))
            if node.op == "Merge":  # a back edge comes first, to win over the initial value
                back = [edge.node for edge in inputs if nodes[edge.node].op == "NextIteration"]
                initial = [edge for edge in inputs if edge.node not in back]
                inputs = [Edge(n, PREVIOUS) for n in back] + initial
                roots.extend(back)
            controls = node.controls if ordered else ()
            label = f"{node.op} node {name}"
            with malformed(label):
                function, host = bind(node, len(inputs), self._link)
                draws = OPERATIONS[node.op].draws and not any(
                    node.attr(key, 0) for key in ("seed", "seed2")
                )
            instructions[name] = Instruction(
                label,
                function,
                inputs,
                controls,
                merges=node.op == "Merge",
                selector=inputs[0] if node.op in ("If", "StatelessIf") else None,
                host=host,
                draws=draws,
            )
            return [edge.node for edge in makers([*inputs, *controls])]

        fetches = list(map(source, fetches))
        roots += [edge.node for edge in makers(fetches)]
        order = [nodes[name] for name in dependencies_first(roots, visit)]
        used = [
            *fetches,
            *(edge for instruction in instructions.values() for edge in instruction.reads),
        ]
        for edge in makers(Edge(e.node) if e.port == PREVIOUS else e for e in used):
            instructions[edge.node].outputs[edge] = edge.port
        return Routine(fold_loops(order, instructions, fetches), feeds, fetches)

    def _weight(self, node: NodeDef) -> Edge:
        if node.name not in self._weights:
            raise ModelError(f"the constant {node.name} is not among the weights")
        return Edge(node.name, WEIGHT)

    def _link(self, attr: Any) -> Any:
        return self._routines[attr] if isinstance(attr, FunctionName) else attr


def _is_ordered(nodes: Nodes) -> bool:
    return any(node.op in _ORDER_MATTERS for node in nodes.values())


def needed(nodes: Nodes, feeds: Iterable[Edge], fetches: Iterable[Edge]) -> list[NodeDef]:
    """The nodes that must run to get from `feeds` to `fetches`."""
    ordered, fed = _is_ordered(nodes), set(feeds)
    found: dict[str, NodeDef] = {}
    pending = list(fetches)
    while pending:
        if (edge := pending.pop()) not in fed and edge.node not in found:
            found[edge.node] = node = nodes[edge.node]
            pending += [*node.inputs, *(node.controls if ordered else ())]
    return list(found.values())


def _check_supported(nodes: Iterable[NodeDef]) -> None:
    if missing := sorted({part for node in nodes for part in unsupported_parts(node)}):
        raise ModelError(printable(f"unsupported ops: {', '.join(missing)}"))


def _callees(nodes: Iterable[NodeDef]) -> list[str]:
    known = [node for node in nodes if node.op in OPERATIONS]
    attrs = [node.attr(name) for node in known for name in _FUNCTION_ATTRS if name in node.attrs]
    return [attr for attr in attrs if isinstance(attr, FunctionName)]
