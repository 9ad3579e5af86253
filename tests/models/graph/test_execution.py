"""Control flow, tables, jit stages and memory in graph models."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from control_flow import (
    CONTROL_FLOW,
    X,
    doubling_frame,
    nested_frames,
    switched,
)
from graphs import Graph, classifier, function
from support import bytes_in_use

import glbackend as gb
from glbackend.engine import Backend
from glbackend.models.graph.operations.registry import OPERATIONS, TensorFlowOp
from glbackend.models.runtime import Instruction, flow


@pytest.fixture
def load(tmp_path):
    return lambda graph, *outputs, **extra: gb.load_model(graph.write(tmp_path, outputs, **extra))


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` returns a list that grows with each call of that method."""

    def watch(owner, name):
        seen, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: seen.append(a[0]) or original(*a))
        return seen

    return watch


@pytest.mark.parametrize("build", CONTROL_FLOW)
def test_control_flow_follows_each_input(build, load):
    graph, outputs = build()
    model = load(graph, *outputs)
    for _ in range(3):  # eager, capturing and replayed stages
        for x, expected in zip([X, X * 10], CONTROL_FLOW[build], strict=True):
            assert [value.tolist() for value in model.predict({"x": x}).values()] == expected


def test_saved_control_flow_runs_alike_in_tfjs(tfjs, tmp_path, load):
    builds = [build for build in CONTROL_FLOW if build is not nested_frames]  # TF.js crashes on it
    folders = [tmp_path / build.__name__ for build in builds]
    for build, folder in zip(builds, folders, strict=True):
        graph, outputs = build()
        load(graph, *outputs).save(folder)
    script = "return Promise.all(input[0].map((folder) => disk.predict(folder, input[1].clone())))"
    for build, results in zip(builds, tfjs(script, [folders, X]), strict=True):
        assert [value.tolist() for value in results] == CONTROL_FLOW[build][0]


@pytest.mark.parametrize("build, slope", [(doubling_frame, 8), (nested_frames, 6)])
def test_gradients_pass_through_loops(build, slope, load):
    graph, outputs = build()
    model = load(graph, outputs[0])
    assert gb.grad(lambda x: model.predict(x).sum())(X).tolist() == [slope, slope]


def test_tensor_array_splits_joins_and_grows(load):
    graph = Graph()
    array = graph.TensorArrayV3(2, dtype="DT_FLOAT", dynamic_size=True)
    split = graph.TensorArraySplitV3(array, graph.input("x", 3), [1, 2], f"{array}:1")
    joined = graph.TensorArrayConcatV3(array, graph.TensorArrayWriteV3(array, 2, [9.0], split))
    graph.TensorArrayCloseV3(array)
    results = load(graph, joined, f"{joined}:1").predict([1.0, 2, 3])
    assert [value.tolist() for value in results.values()] == [[1, 2, 3, 9], [1, 2, 1]]


def test_a_loop_that_never_ends_is_stopped(load, monkeypatch):
    monkeypatch.setattr(flow, "MAX_ITERATIONS", 50)
    graph, outputs = doubling_frame()
    with pytest.raises(gb.LimitError, match="does not end within 50"):
        load(graph, *outputs).predict(-X)


def test_nodes_inside_a_loop_or_a_dead_branch_are_not_outputs(load):
    graph, outputs = doubling_frame()
    with pytest.raises(gb.ModelError, match="inside a loop"):
        load(graph, *outputs).predict(X, "loop/next0")
    graph, outputs = switched()
    negated = next(node["name"] for node in graph.nodes if node["op"] == "Neg")
    with pytest.raises(gb.ModelError, match="not taken"):
        load(graph, *outputs).predict(X, negated)


def test_recursive_and_deep_functions_are_refused(load):
    for last, message in [("f0", "cycle"), ("end", "more than 32 deep")]:
        graph = Graph()
        graph.define("end", ["a"], lambda g, a: [a])
        for i, callee in enumerate([*(f"f{i}" for i in range(1, 40)), last]):
            both = dict.fromkeys(["then_branch", "else_branch"], function(callee))
            graph.define(f"f{i}", ["a"], lambda g, a, both=both: [g.If(True, a, **both)])
        graph.If(True, graph.input("x", 2), then_branch=function("f0"), else_branch=function("end"))
        with pytest.raises(gb.ModelError, match=message):
            load(graph)


@pytest.mark.parametrize("keys, wanted", [([30, 10], [10, 99, 30]), (["z", "a"], ["a", "é", "z"])])
def test_a_table_from_the_initializer(keys, wanted, load):
    graph = Graph()
    setup = Graph("init/", graph.weights)
    table = setup.HashTableV2(name="table")
    setup.LookupTableImportV2(table, keys, [3.5, 1.5])
    handle = graph.input("handle", dtype="DT_RESOURCE")
    dtype = "DT_STRING" if isinstance(keys[0], str) else "DT_INT64"
    graph.LookupTableFindV2(handle, graph.input("ids", -1, dtype=dtype), -1.0, name="found")
    graph.LookupTableSizeV2(handle, name="size")
    model = load(
        graph,
        modelInitializer={"node": setup.nodes},
        initializerSignature={"outputs": {"table:0": {"name": "table:0", "resourceId": 7}}},
        signature={"inputs": {"handle:0": {"name": "handle:0", "resourceId": 7}}},
    )
    assert [spec.name for spec in model.inputs] == ["ids"]
    results = model.predict(wanted)
    assert (results["found"].tolist(), results["size"].item()) == ([1.5, -1, 3.5], 2)


def test_a_table_filled_from_an_input_is_not_frozen(load):
    graph = Graph()
    table = graph.HashTable(shared_name="shared")
    filled = graph.InitializeTable(table, [1, 2], graph.input("x", 2))
    model = load(graph, graph.LookupTableFind(table, [2, 5], 0.0, f"^{filled}"))
    assert [model.predict(X * n).tolist() for n in range(4)] == [[2 * n, 0] for n in range(4)]


def test_shape_arithmetic_never_reads_back(load, calls):
    graph = Graph()
    x = graph.input("x", -1, -1, -1, 1)
    sides = graph.Cast(graph.StridedSlice(graph.Shape(x), [1], [3], [1]), DstT="DT_FLOAT")
    larger = graph.ResizeBilinear(x, graph.Cast(graph.Mul(sides, [1.5, 2]), DstT="DT_INT32"))
    batch = graph.GatherV2(graph.Shape(larger), 0, 0)
    model = load(graph, graph.Reshape(larger, graph.Pack(batch, -1)))
    downloads = calls(Backend, "download")
    assert model.predict(np.ones((3, 4, 5, 1))).shape == (3, 60)
    assert model.apply({}, np.ones((2, 2, 2, 1))).shape == (2, 12)
    assert not downloads and not model.trainable_weights


def positives():
    graph = Graph()
    doubled = graph.Mul(graph.input("x", 4), 2.0)
    chosen = graph.GatherNd(doubled, graph.Where(graph.Greater(doubled, 0.0)))
    count = graph.Cast(graph.Size(chosen), DstT="DT_FLOAT")
    return graph, [graph.Add(graph.Square(chosen), count), graph.Exp(doubled)]


def test_only_host_kernels_run_again_once_shapes_repeat(load, calls):
    graph, outputs = positives()
    model, executed = load(graph, *outputs), calls(Instruction, "execute")
    for x in ([1, -1, 2, 0], [0, 3, 0, 1], [1, 1, 1, -1], [-1, -1, -1, -1], [4, 0, 0, 2]):
        executed.clear()
        expected = [4 * v * v + sum(v > 0 for v in x) for v in x if v > 0]
        assert model.predict(x)[outputs[0]].tolist() == expected
    assert [step.label.split()[0] for step in executed] == ["Where"]


def test_the_first_prediction_runs_nothing_twice(load):
    graph, outputs = positives()
    model = load(graph, *outputs)
    with gb.profile() as first:
        model.predict([1.0, 2, 3, 4])
    assert sum("Exp" in timed.kernel for timed in first.timeline) == 1


def test_a_host_kernel_under_the_callers_jit_is_named(load):
    graph, outputs = positives()
    with pytest.raises(gb.CaptureError, match="Where node"):
        gb.jit(load(graph, *outputs).predict)(np.ones(4))


def test_predict_is_replayed_and_works_under_jit(load, calls, rng):
    model, x = load(classifier()), rng.random((2, 6, 6, 3))
    expected = model.apply({}, x).numpy()
    model.predict(x * 0)
    executed = calls(Instruction, "execute")
    np.testing.assert_allclose(model.predict(x).numpy(), expected, rtol=1e-5)
    assert not executed
    np.testing.assert_allclose(gb.jit(model.predict)(x).numpy(), expected, rtol=1e-5)


def test_ten_thousand_nodes(load):
    graph = Graph()
    value = graph.input("x", 2)
    for step in range(10_000):
        value = graph.Identity(value) if step % 10 else graph.Add(value, "one")
    graph.constant(1.0, name="one")
    graph.nodes.reverse()
    assert load(graph).predict(X).tolist() == [1001, 1002]


def test_intermediates_are_freed_at_their_last_use(load, monkeypatch):
    graph = Graph()
    value = graph.input("x", -1)
    for _ in range(20):
        value = graph.Neg(value)
    model, x = load(graph), gb.tensor(np.ones(1 << 16))
    before, peaks, execute = bytes_in_use(), [], Instruction.execute

    def measured(*arguments):
        execute(*arguments)
        peaks.append(gb.memory().bytes_in_use - before)

    monkeypatch.setattr(Instruction, "execute", measured)
    model.apply({}, x)
    assert len(peaks) == 20 and max(peaks) < 3 * 4 * x.size


def test_a_dropped_model_frees_its_textures(load):
    before = bytes_in_use()
    model = load(classifier())
    model.predict(np.ones((1, 6, 6, 3)))
    assert gb.memory().bytes_in_use > before
    del model
    assert gb.memory().bytes_in_use <= before


def test_threads_share_a_model(load):
    graph, outputs = positives()
    model = load(graph, outputs[0])

    def count(n):
        return model.predict([1.0] * (n % 5) + [0.0] * (4 - n % 5)).tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(count, range(40))) == [[4 + n % 5] * (n % 5) for n in range(40)]


def test_a_fault_of_ours_in_an_initializer_is_not_blamed_on_the_file(load, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "Neg", TensorFlowOp(lambda x: x.no_such_attribute))
    graph = Graph()
    setup = Graph("init/", graph.weights)
    values = setup.Neg(np.ones(200, np.float32))
    setup.LookupTableImportV2(setup.HashTableV2(name="table"), np.arange(200), values)
    graph.Relu(graph.input("x", 2))
    with pytest.raises(AttributeError, match="no_such_attribute"):
        load(graph, modelInitializer={"node": setup.nodes})


def test_an_op_that_reads_a_watched_value_on_the_host_warns(load):
    graph = Graph()
    x = graph.input("x", 3)
    others = graph.Sum(graph.ListDiff(x, [2.0]), 0)
    model = load(graph, graph.Mul(x, others))
    with pytest.raises(gb.GradientError, match="on the CPU"):
        gb.grad(lambda x: model.predict(x).sum())(gb.tensor([1.0, 2.0, 3.0]))


@pytest.mark.filterwarnings("error")
def test_an_op_that_only_finds_places_in_a_watched_value_is_silent(load):
    graph = Graph()
    x = graph.input("x", 3)
    model = load(graph, graph.GatherNd(x, graph.Where(x)))
    assert gb.grad(lambda x: model.predict(x).sum())(gb.tensor([1.0, 0, 3])).tolist() == [1, 0, 1]
