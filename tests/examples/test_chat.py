"""examples/chat.py against the same model in PyTorch, with its weights rounded in the same way."""

import importlib
import io

import pytest
from support import ROOT

import glbackend as gb

pytestmark = pytest.mark.ci("torch")

QUESTIONS = ["What is the capital of France? Answer in one sentence.", "And of Italy?"]


def test_two_turns_get_pytorchs_answers_in_two_captures(monkeypatch, capsys):
    import torch
    import transformers

    monkeypatch.syspath_prepend(ROOT / "examples")
    example = importlib.import_module("chat")
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(QUESTIONS)))
    captures = gb.memory().captures
    example.main(["--temperature", "0", "--context", "112"])
    assert gb.memory().captures - captures == 2
    answers = capsys.readouterr().out.strip().split("\n\n")

    tokenizer = transformers.AutoTokenizer.from_pretrained(example.MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(example.MODEL, dtype=torch.float32)
    for w in model.parameters():
        if w.ndim == 2:
            w.data = torch.tensor(gb.quantize_weights(w.detach().T, 8).T.unpack().numpy())
    messages = []
    for question, answer in zip(QUESTIONS, answers, strict=True):
        messages.append({"role": "user", "content": question})
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        tokens = model.generate(**inputs, max_length=112, do_sample=False)[0]
        reply = tokens[inputs["input_ids"].shape[1] :]
        assert answer == tokenizer.decode(reply, skip_special_tokens=True)
        messages.append({"role": "assistant", "content": answer})
    assert "Paris" in answers[0]
