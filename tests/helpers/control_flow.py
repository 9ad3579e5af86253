"""Small graphs with each kind of control flow, and their answers for X and for 10 * X."""

import numpy as np
from graphs import Graph, shape

X = np.array([1.0, 2.0], np.float32)


def doubling_frame():
    """Doubles x until its sum reaches 20, and counts the steps."""
    graph = Graph()
    value, steps = graph.while_frame(
        "loop",
        [graph.input("x", 2), 0],
        lambda value, _: graph.Less(graph.Sum(value, 0), 20.0),
        lambda value, i: [graph.Mul(value, 2.0), graph.Add(i, graph.constant(1, f"^{i}"))],
    )
    return graph, [value, steps]


def doubling_functions():
    graph = Graph()
    names = ["value", "i"]
    cond = graph.define("cond", names, lambda g, value, _: [g.Less(g.Sum(value, 0), 20.0) + ":z:0"])

    def step(g, value, i):
        pair = g.TopKV2(g.Mul(value, 2.0) + ":z:0", 2, sorted=True)
        return [g.GatherV2(f"{pair}:values:0", [1, 0], 0) + ":output:0", g.Add(i, 1) + ":z:0"]

    loop = graph.While(graph.input("x", 2), 0, cond=cond, body=graph.define("body", names, step))
    return graph, [graph.Identity(loop), graph.Identity(f"{loop}:1")]


def switched():
    graph = Graph()
    x = graph.input("x", 2)
    switch = graph.Switch(x, graph.Greater(graph.Sum(x, 0), 5.0))
    otherwise = graph.constant([7.0, 8.0], "^" + graph.Identity(switch))
    return graph, [graph.Merge(otherwise, graph.Neg(f"{switch}:1"))]


def branched():
    graph = Graph()
    x = graph.input("x", 2)
    then = graph.define("then", ["a"], lambda g, a: [g.Neg(a) + ":y:0"])
    otherwise = graph.define("else", ["a"], lambda g, a: [g.Add(a, 6.0) + ":z:0"])
    large = graph.Greater(graph.Sum(x, 0), 5.0)
    return graph, [graph.StatelessIf(large, x, then_branch=then, else_branch=otherwise)]


def nested_frames():
    """Adds x to a total once for each j < i < 4."""
    graph = Graph()

    def enter(value, frame):
        return graph.Enter(value, frame_name=frame, is_constant=True)

    def outer_step(i, total):
        limit, step = enter(i, "inner"), enter(enter("x", "outer"), "inner")
        _, total = graph.while_frame(
            "inner",
            [graph.constant(0, f"^{i}"), total],
            lambda j, _: graph.Less(j, limit),
            lambda j, inner: [graph.Add(j, 1), graph.Add(inner, step)],
        )
        return [graph.Add(i, 1), total]

    start = [0, graph.ZerosLike(graph.input("x", 2))]
    return graph, graph.while_frame("outer", start, lambda i, _: graph.Less(i, 4), outer_step)[1:]


def tensor_array_loop():
    """Squares the elements of x one at a time."""
    graph = Graph()
    attrs = {"dtype": "DT_FLOAT", "element_shape": shape(), "dynamic_size": False}
    source, target = (graph.TensorArrayV3(2, tensor_array_name=n, **attrs) for n in "ab")
    filled = graph.TensorArrayScatterV3(source, [0, 1], graph.input("x", 2), f"{source}:1")
    reader, ready, writer = (
        graph.Enter(name, frame_name="map", is_constant=True) for name in (source, filled, target)
    )

    def step(i, flow):
        item = graph.TensorArrayReadV3(reader, i, ready, dtype="DT_FLOAT")
        return [graph.Add(i, 1), graph.TensorArrayWriteV3(writer, i, graph.Square(item), flow)]

    _, flow = graph.while_frame("map", [0, f"{target}:1"], lambda i, _: graph.Less(i, 2), step)
    size = graph.TensorArraySizeV3(target, flow)
    order = graph.Range(0, size, 1, Tidx="DT_INT32")
    return graph, [graph.TensorArrayGatherV3(target, order, flow, **attrs)]


CONTROL_FLOW = {
    doubling_frame: ([[8, 16], 3], [[10, 20], 0]),
    doubling_functions: ([[8, 16], 3], [[10, 20], 0]),
    switched: ([[7, 8]], [[-10, -20]]),
    branched: ([[7, 8]], [[-10, -20]]),
    nested_frames: ([[6, 12]], [[60, 120]]),
    tensor_array_loop: ([[1, 4]], [[100, 400]]),
}
