"""Builds small graph models in the TF.js converter's format, without using glbackend."""

import base64
import json

import numpy as np

TYPES = {"f": "DT_FLOAT", "i": "DT_INT32", "b": "DT_BOOL", "O": "DT_STRING"}
DTYPES = {"f": "float32", "i": "int32", "b": "bool", "O": "string"}


def narrow(value):
    array = np.asarray(value)
    if array.dtype.kind in "SUO":
        return array.astype(object)
    return array.astype(DTYPES[array.dtype.kind])


def shape(*sizes):
    return {"shape": {"dim": [{"size": str(size)} for size in sizes]}}


def function(name):
    return {"func": {"name": name}}


def encode(value):
    if isinstance(value, dict):
        return value
    if isinstance(value, (list, tuple)):
        items = [encode(item) for item in value]
        return {"list": {kind: [item[kind] for item in items] for kind in (items or [{}])[0]}}
    if isinstance(value, str):
        is_type = value.startswith("DT_")
        return {"type": value} if is_type else {"s": base64.b64encode(value.encode()).decode()}
    if isinstance(value, bool):
        return {"b": value}
    return {"i": str(value)} if isinstance(value, int) else {"f": value}


def to_bytes(array):
    if array.dtype != object:
        return array.tobytes()
    texts = [text.encode() for text in array.flat]
    return b"".join(len(text).to_bytes(4, "little") + text for text in texts)


class Graph:
    """`graph.Add(a, 1.0, name="sum")` adds a node and returns its name. Values become constants."""

    def __init__(self, prefix="", weights=None):
        self.prefix, self.weights = prefix, {} if weights is None else weights
        self.nodes, self.functions = [], []

    def __getattr__(self, op):
        return lambda *inputs, **attrs: self.add(op, *inputs, **attrs)

    def add(self, op, *inputs, name=None, **attrs):
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = name or f"{self.prefix}{op.lstrip('_')}_{len(self.nodes)}"
        attr = {key: encode(value) for key, value in attrs.items()}
        self.nodes.append({"name": name, "op": op, "input": names, "attr": attr})
        return name

    def constant(self, value, *controls, name=None):
        array = narrow(value)
        name = self.add("Const", *controls, name=name, dtype=TYPES[array.dtype.kind])
        self.weights[name] = array
        return name

    def input(self, name, *sizes, dtype="DT_FLOAT"):
        return self.add("Placeholder", name=name, dtype=dtype, shape=shape(*sizes))

    def define(self, name, arguments, build):
        """Add a function to the library. `build(graph, *arguments)` returns its results."""
        body = Graph(f"{name}/", self.weights)
        results = {f"result{i}": text for i, text in enumerate(build(body, *arguments))}
        signature = {
            "name": name,
            "inputArg": [{"name": item, "type": "DT_FLOAT"} for item in arguments],
            "outputArg": [{"name": item, "type": "DT_FLOAT"} for item in results],
        }
        self.functions.append({"signature": signature, "nodeDef": body.nodes, "ret": results})
        return function(name)

    def while_frame(self, frame, initial, condition, body):
        """Add a Switch/Merge loop, and return its Exit nodes."""
        merges = [
            self.Merge(self.Enter(value, frame_name=frame), f"{frame}/next{i}")
            for i, value in enumerate(initial)
        ]
        going = self.LoopCond(condition(*merges))
        switches = [self.Switch(merge, going) for merge in merges]
        for i, value in enumerate(body(*[self.Identity(f"{name}:1") for name in switches])):
            self.NextIteration(value, name=f"{frame}/next{i}")
        return [self.Exit(name) for name in switches]

    def document(self, outputs=(), **extra):
        entries = [
            {"name": name, "shape": array.shape, "dtype": DTYPES[array.dtype.kind]}
            for name, array in self.weights.items()
        ]
        topology = {"node": self.nodes, "library": {"function": self.functions}, "versions": {}}
        document = {
            "modelTopology": topology,
            "weightsManifest": [{"paths": ["weights.bin"], "weights": entries}],
        }
        if outputs:
            document["signature"] = {"outputs": {name: {"name": name} for name in outputs}}
        return json.loads(json.dumps(document | extra))

    def write(self, folder, outputs=(), **extra):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "weights.bin").write_bytes(b"".join(map(to_bytes, self.weights.values())))
        (folder / "model.json").write_text(json.dumps(self.document(outputs, **extra)))
        return folder


def classifier():
    """A convolution, a pool and a dense layer, from x [batch, 6, 6, 3] to three probabilities."""
    random, graph = np.random.default_rng(1), Graph()
    sizes = {"filter": (3, 3, 3, 8), "bias": (8,), "dense": (8, 3)}
    for name, size in sizes.items():
        graph.constant(random.normal(size=size) / 2, name=name)
    x = graph.Mul(graph.input("x", -1, 6, 6, 3), graph.constant(0.5, name="scale"))
    attrs = {"strides": [1, 1, 1, 1], "padding": "SAME", "fused_ops": ["BiasAdd", "Relu"]}
    features = graph._FusedConv2D(x, "filter", "bias", name="features", num_args=1, **attrs)
    logits = graph.MatMul(graph.Mean(features, [1, 2]), "dense", name="logits")
    graph.Softmax(logits, name="classes")
    return graph
