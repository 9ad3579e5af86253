"""Loops and branches of graph models."""

import numpy as np
import pytest
from graphs import Graph

import glbackend as gb


def test_a_seeded_op_draws_anew_in_each_iteration(tmp_path):
    graph, names = Graph(), ["i", "drawn"]
    cond = graph.define("cond", names, lambda g, i, _: [g.Less(i, 3) + ":z:0"])

    def step(g, i, drawn):
        new = g.RandomUniform([2], seed=4) + ":output:0"
        return [g.Add(i, 1) + ":z:0", g.ConcatV2(drawn, new, 0) + ":output:0"]

    loop = graph.While(0, graph.input("x", 1), cond=cond, body=graph.define("body", names, step))
    model = gb.load_model(graph.write(tmp_path, [graph.Identity(f"{loop}:1")]))
    assert len(np.unique(model.predict([-1.0]).numpy())) == 7


def test_functions_that_each_call_the_next_twice_are_refused_at_load(tmp_path):
    graph = Graph()

    def twice(g, x):
        once = g.If(True, x, then_branch=inner, else_branch=inner) + ":output:0"
        return [g.If(True, once, then_branch=inner, else_branch=inner) + ":output:0"]

    inner = graph.define("last", ["x"], lambda g, x: [g.Neg(x) + ":y:0"])
    for number in range(28):
        inner = graph.define(f"f{number}", ["x"], twice)
    graph.If(True, graph.input("x", 1), then_branch=inner, else_branch=inner)
    with pytest.raises(gb.ModelError, match="more than 500000 nodes"):
        gb.load_model(graph.write(tmp_path))
