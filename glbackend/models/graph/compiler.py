"""Turns nodes into programs: prunes them, and binds each to its op and attrs."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import Any

from ...errors import ModelError
from ..document import malformed
from .attributes import FunctionName
from .loops import MAX_DEPTH, PREVIOUS, fold_loops
from .nodes import CONTROL, Function, Node, Nodes, Slot, dependencies_first, parse_function
from .operations import OPERATIONS, bind, unsupported_parts
from .operations.tables import TABLE_WRITERS
from .program import WEIGHT, Program, Step

# Without these ops, every node is pure and always runs, so control inputs mean nothing.
_ORDER_MATTERS = {"Switch", "Enter", *TABLE_WRITERS}
_FUNCTION_ATTRS = ("then_branch", "else_branch", "cond", "body")


class Compiler:
    """Compiles one graph. `weights` has the names that its constants may have."""

    def __init__(self, nodes: Nodes, library: Any, weights: Container[str]) -> None:
        definitions = (library or {}).get("function") or []
        self._definitions = {item["signature"]["name"]: item for item in definitions}
        self._weights = weights
        self._programs: dict[str, Program] = {}
        self.functions: dict[str, Function] = {}
        self._depths: dict[str, int] = {}
        self.nodes = nodes
        self._called = dependencies_first(_callees(nodes), self._parse_function)

    def all_nodes(self) -> list[Node]:
        """The nodes of the graph and of the functions that it calls."""
        graphs = [self.nodes, *(function.nodes for function in self.functions.values())]
        return [node for nodes in graphs for node in nodes.values()]

    def compile_functions(self) -> None:
        for name in self._called:
            function = self.functions[name]
            depths = [self._depths[callee] for callee in _callees(function.nodes)]
            self._depths[name] = 1 + max(depths, default=0)
            if self._depths[name] > MAX_DEPTH:
                raise ModelError(f"functions are nested more than {MAX_DEPTH} deep")
            with malformed(f"function {name}"):
                self._programs[name] = self._compile(*function)

    def compile(self, feeds: Sequence[Slot], fetches: Sequence[Slot]) -> Program:
        return self._compile(self.nodes, feeds, fetches)

    def _parse_function(self, name: str) -> list[str]:
        if name not in self._definitions:
            raise ModelError(f"the function {name} is not in the graph's library")
        with malformed(f"function {name}"):
            self.functions[name] = parse_function(self._definitions[name])
        return _callees(self.functions[name].nodes)

    def _compile(self, nodes: Nodes, feeds: Sequence[Slot], fetches: Sequence[Slot]) -> Program:
        ordered = any(node.op in _ORDER_MATTERS for node in nodes.values())
        fed = {*feeds, *(Slot(slot.node, CONTROL) for slot in feeds)}
        steps: dict[str, Step] = {}
        roots: list[str] = []

        def source(slot: Slot) -> Slot:
            node = nodes[slot.node]
            if node.op != "Const" or slot.port or slot in fed or (ordered and node.controls):
                return slot
            return self._weight(node)

        def makers(slots: Iterable[Slot]) -> list[Slot]:
            return [slot for slot in slots if slot not in fed and slot.port >= CONTROL]

        def visit(name: str) -> list[str]:
            node = nodes[name]
            inputs = [self._weight(node)] if node.op == "Const" else list(map(source, node.inputs))
            if node.op == "Merge":  # a back edge comes first, to win over the initial value
                back = [slot.node for slot in inputs if nodes[slot.node].op == "NextIteration"]
                inputs = [Slot(n, PREVIOUS) for n in back] + [
                    s for s in inputs if s.node not in back
                ]
                roots.extend(back)
            controls = node.controls if ordered else ()
            label = f"{node.op} node {name}"
            with malformed(label):
                function = bind(node, len(inputs), self._link)
            steps[name] = Step(label, function, inputs, controls, merges=node.op == "Merge")
            return [slot.node for slot in makers([*inputs, *controls])]

        fetches = list(map(source, fetches))
        roots += [slot.node for slot in makers(fetches)]
        order = [nodes[name] for name in dependencies_first(roots, visit)]
        used = [*fetches, *(slot for step in steps.values() for slot in step.reads)]
        for slot in makers(Slot(s.node) if s.port == PREVIOUS else s for s in used):
            steps[slot.node].outputs[slot] = slot.port
        return Program(fold_loops(order, steps, fetches), feeds, fetches)

    def _weight(self, node: Node) -> Slot:
        if node.name not in self._weights:
            raise ModelError(f"the constant {node.name} is not among the weights")
        return Slot(node.name, WEIGHT)

    def _link(self, attr: Any) -> Any:
        return self._programs[attr] if isinstance(attr, FunctionName) else attr


def check_supported(nodes: Iterable[Node]) -> None:
    if missing := sorted({part for node in nodes for part in unsupported_parts(node)}):
        raise ModelError(f"unsupported ops: {', '.join(missing)}")


def _callees(nodes: Nodes) -> list[str]:
    known = [node for node in nodes.values() if node.op in OPERATIONS]
    attrs = [node.attr(name) for node in known for name in _FUNCTION_ATTRS if name in node.attrs]
    return [attr for attr in attrs if isinstance(attr, FunctionName)]
