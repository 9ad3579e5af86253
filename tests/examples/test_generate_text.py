"""examples/generate_text.py against the same model in PyTorch."""

import gc
import importlib
from unittest import mock

import pytest
from support import ROOT

import glbackend as gb

pytestmark = pytest.mark.ci("torch")

PROMPT = (
    "When the storm had passed, the keeper of the old lighthouse climbed the stairs, "
    "wiped the salt from the glass, looked out and saw"
)
TOKENS = 12


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module("generate_text")


def test_it_streams_pytorchs_greedy_tokens_in_two_captures_and_level_memory(example, capsys):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(example.MODEL)
    inputs = tokenizer(PROMPT, return_tensors="pt")
    length = inputs["input_ids"].shape[1]
    assert length > example.BLOCK and length % example.BLOCK
    model = transformers.AutoModelForCausalLM.from_pretrained(example.MODEL)
    want = model.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)[0].tolist()
    del model

    gc.collect()  # or what earlier tests left in cycles could go midway
    tokens, memory, generate = [], [], example.generate

    def watched(*arguments):
        for token in generate(*arguments):
            tokens.append(token)
            memory.append(gb.memory())
            yield token

    # The step's Python runs only while it is being captured, and calls argmax once.
    with (
        mock.patch.object(example, "generate", watched),
        mock.patch.object(gb, "argmax", wraps=gb.argmax) as captures,
    ):
        example.main([PROMPT, "--tokens", str(TOKENS)])

    assert tokens == want[length:]
    assert capsys.readouterr().out == tokenizer.decode(want) + "\n"
    assert captures.call_count == 2
    assert len({(info.bytes_in_use, info.peak_bytes) for info in memory[3:]}) == 1
