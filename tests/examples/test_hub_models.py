"""The examples that run a PyTorch module and an ONNX file from the hub."""

import importlib

import pytest
from support import ROOT

pytestmark = pytest.mark.ci("torch")


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")


def test_the_photo_gets_pytorchs_classes(capsys):
    import torch

    example = importlib.import_module("classify_photo")
    example.main([])
    lines = capsys.readouterr().out.splitlines()
    picture = torch.tensor(example.prepare(example.gb.pictures.DEFAULT_PICTURE))
    expected = example.pretrained().eval()(picture).softmax(1)[0].topk(5).values
    percentages = [float(line.partition("%")[0]) for line in lines]
    assert percentages == pytest.approx((100 * expected).tolist(), abs=0.06)
    assert "cat" in lines[0] or "tabby" in lines[0]


def test_sentences_are_found_by_meaning(capsys):
    importlib.import_module("search_sentences").main(["will I need an umbrella?"])
    assert "Heavy rain" in capsys.readouterr().out.splitlines()[0]
