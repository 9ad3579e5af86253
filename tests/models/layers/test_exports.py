"""Models that real Keras built and the real converter wrote, against Keras's own answers.

`exports/cases.py` defines them, and `exports/make.py` writes the archives again.
"""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from layer_files import assert_close

import glbackend as gb

ARCHIVES = sorted((Path(__file__).parent / "exports").glob("keras-*.zip"))
NAMES = [
    f"{archive.stem}/{folder.name}"
    for archive in ARCHIVES
    for folder in zipfile.Path(archive).iterdir()
]


@gb.register_layer("Gate", weights=["slope"])
def gate(x, other, sign=1, *, floor, weights):
    return gb.maximum(x * weights["slope"], floor) + sign * other


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for archive in ARCHIVES:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder / archive.stem)
    return folder


def check(run, model, folder):
    with np.load(folder / "answer.npz") as answer:
        results = run({spec.name: answer[f"input{n}"] for n, spec in enumerate(model.inputs)})
        assert len(results) == sum(key.startswith("output") for key in answer)
        for n, result in enumerate(results.values()):
            assert_close(result, answer[f"output{n}"])


def test_each_release_has_every_case():
    assert [archive.stem for archive in ARCHIVES] == ["keras-2.19", "keras-3.16", "keras-3.8"]
    assert len(NAMES) == 3 * len({name.partition("/")[2] for name in NAMES})


@pytest.mark.parametrize("name", NAMES)
def test_the_answer_is_that_of_keras_and_survives_saving(exports, tmp_path, name):
    for model in (first := gb.load_model(exports / name), gb.load_model(first.save(tmp_path))):
        check(lambda inputs, model=model: model.apply({}, inputs), model, exports / name)


@pytest.mark.parametrize("name", ["keras-2.19/functions", "keras-3.8/masked_attention"])
def test_shapes_and_masks_can_be_captured(exports, name):
    model = gb.load_model(exports / name)
    check(model.predict, model, exports / name)


def test_tfjs_runs_an_export_of_keras_3_once_it_is_saved(exports, tfjs, tmp_path):
    folder = exports / "keras-3.8/for_tfjs"
    gb.load_model(folder).save(tmp_path)
    with np.load(folder / "answer.npz") as answer:
        given = {"folder": tmp_path, "ids": answer["input0"]}
        (result,) = tfjs("return disk.predict(input.folder, input.ids)", given)
        assert_close(result, answer["output0"])


def test_gradients_pass_through_masked_attention(exports):
    folder = exports / "keras-3.16/masked_attention"
    model, answer = gb.load_model(folder), np.load(folder / "answer.npz")
    name = "multi_head_attention/key/kernel"

    def loss(kernel):
        results = model.apply({name: kernel}, [answer["input0"], answer["input1"]])
        return results[model.outputs[1]]

    gb.check_gradient(loss, model.weights[name])
