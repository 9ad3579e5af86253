"""Each op of a graph model, against real TF.js or, where that differs, TensorFlow's answer."""

import re

import numpy as np
import pytest
from graph_cases import CASES
from graphs import Graph, narrow
from tfjs import FOLDER

import glbackend as gb
from glbackend.models.graph.operations.registry import OPERATIONS

RUN_ALL = """
const results = [];
for (const [folder, feeds] of input) {
  results.push(await disk.predict(folder, feeds).catch(String));
}
return results;
"""


@pytest.fixture(scope="module")
def answers(tfjs, tmp_path_factory):
    cases, jobs = [case for case in CASES if case.want is None], []
    for case in cases:
        graph, feeds, outputs = case.build()
        jobs.append([graph.write(tmp_path_factory.mktemp("op"), outputs), feeds])
    return dict(zip(cases, tfjs(RUN_ALL, jobs), strict=True))


def check(case, request, folder, feed):
    if case.want is None:
        expected = request.getfixturevalue("answers")[case]
    else:
        expected = [item if np.iscomplexobj(item) else narrow(item) for item in case.want]
    assert not isinstance(expected, str), expected
    graph, feeds, outputs = case.build(feed)
    results = gb.load_model(graph.write(folder, outputs)).predict(feeds)
    for result, wanted in zip(results.values(), expected, strict=True):
        np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_op(case, request, tmp_path):
    check(case, request, tmp_path, feed=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_op_on_constants(case, request, tmp_path):
    check(case, request, tmp_path, feed=False)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_op_says_which_inputs_it_needs_on_the_host(case, request, tmp_path):
    check(case, request, tmp_path, feed="all")


def test_every_numpy_form_has_a_case():
    assert {name for name, op in OPERATIONS.items() if op.on_host} <= {case.op for case in CASES}


def test_every_op_that_tfjs_executes_is_supported(tfjs):
    folder = FOLDER / "node_modules/@tensorflow/tfjs-converter/dist/operations"

    def found(pattern, files):
        return {
            name for file in folder.glob(files) for name in re.findall(pattern, file.read_text())
        }

    executed = found(r"case '(\w+)'", "executors/*.js") & found(
        r"'tfOpName': '(\w+)'", "op_list/*.js"
    )
    assert len(executed) > 200
    assert executed - OPERATIONS.keys() == set()


def test_random_ops_draw_afresh_unless_seeded(tmp_path):
    graph = Graph()
    size = graph.Shape(graph.input("x", -1))
    graph.RandomUniform(size, name="uniform")
    graph.RandomStandardNormal(size, name="normal")
    graph.TruncatedNormal(size, name="truncated")
    graph.RandomUniformInt(size, 3, 6, name="integers")
    graph.Multinomial([[0.0, -99, 0]], 500, name="classes")
    graph.RandomUniform(size, seed=4, name="seeded")
    model, x = gb.load_model(graph.write(tmp_path)), np.zeros(2000)
    runs = [{k: v.numpy() for k, v in model.predict(x).items()} for _ in range(4)]
    first = runs[0]
    assert first["uniform"].min() >= 0 and first["uniform"].mean() == pytest.approx(0.5, abs=0.05)
    assert first["normal"].std() == pytest.approx(1, abs=0.1)
    assert 1.5 < abs(first["truncated"]).max() <= 2
    assert set(first["integers"]) == {3, 4, 5} and set(first["classes"][0]) == {0, 2}
    for name in first:
        assert np.array_equal(runs[2][name], runs[3][name]) == (name == "seeded")
    draw = gb.jit(lambda seed: model.apply({}, x, seed=seed)["normal"])
    one, again, other = (draw(gb.tensor(seed)).numpy() for seed in (1, 1, 2))
    assert np.array_equal(one, again) and not np.array_equal(one, other)


def test_fake_quantization_passes_gradients_within_its_range(tmp_path):
    graph = Graph()
    graph.FakeQuantWithMinMaxVars(graph.input("x", 3), 0.0, 6.0, name="y")
    model = gb.load_model(graph.write(tmp_path))
    slopes = gb.jit(gb.grad(lambda x: model.predict(x).sum()))
    assert slopes(gb.tensor([-1, 2.5, 7])).tolist() == [0, 1, 0]


def test_string_ops(tmp_path):
    graph = Graph()
    text = graph.input("text", -1, dtype="DT_STRING")
    clean = graph.StaticRegexReplace(
        text, pattern=r"(\pL)[[:punct:]]", rewrite=r"\1", replace_global=True
    )
    words = graph.StringSplit(clean, graph.constant(np.array(" "))) + ":1"
    graph.StringNGrams(words, [0, 3], ngram_widths=[2], separator="_", name="pairs")
    graph.StringToHashBucketFast(words, num_buckets=1000, name="buckets")
    results = gb.load_model(graph.write(tmp_path)).predict(["To be! To?"])
    assert results["pairs"].tolist() == [b"To_be", b"be_To"]
    first, second, third = results["buckets"].tolist()
    assert first == third != second
