"""Chat with SmolLM2-135M-Instruct, whose weights (270 MB) come from the Hugging Face hub.

pip install "glbackend[examples]"
python examples/chat.py
"""

import argparse
import json
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401 - gives NumPy the file's bfloat16
import numpy as np
from huggingface_hub import hf_hub_download
from jinja2.sandbox import SandboxedEnvironment
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import glbackend as gb

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS, HEADS, SHARED_HEADS, DEPTH, ROPE_BASE, END_OF_TURN = 30, 9, 3, 64, 100_000, 2
BLOCK = 16  # A prompt is read this many tokens at a time, so one capture serves every length.
CHOICES = 40  # A token is drawn from among this many of the likeliest.


def packed_weights(bits):
    """The file's matrices are [outputs, inputs], so their transposes go on the right of `@`."""
    arrays = load_file(hf_hub_download(MODEL, "model.safetensors"))
    return {
        name.removeprefix("model.").removesuffix(".weight"): (
            gb.quantize_weights(w.T, bits) if w.ndim == 2 else gb.tensor(w.astype(np.float32))
        )
        for name, w in arrays.items()
    }


def make_step(weights):
    def norm(x, name):
        return gb.rms_norm(x, weights[name], epsilon=1e-5)

    @gb.jit(donate=0)
    def step(cache, tokens, start, last):
        """Add `tokens` to the cache at `start`, and score what may follow the one at `last`."""
        positions = start + gb.range(len(tokens), dtype="int32")
        angles = positions[:, None] * ROPE_BASE ** -(np.arange(0, DEPTH, 2) / DEPTH)
        cos, sin = gb.cos(angles), gb.sin(angles)
        visible = gb.range(cache[0][0].shape[1], dtype="int32") <= positions[:, None]

        def heads(x, rotate=True):
            x = x.reshape(len(tokens), -1, DEPTH).transpose(1, 0, 2)
            a, b = gb.split(x, 2, -1)
            return gb.concat([a * cos - b * sin, a * sin + b * cos], -1) if rotate else x

        x, updated = gb.gather(weights["embed_tokens"].T, tokens), []
        for layer, (keys, values) in enumerate(cache):
            q, k, v, o = (weights[f"layers.{layer}.self_attn.{name}_proj"] for name in "qkvo")
            gate, up, down = (
                weights[f"layers.{layer}.mlp.{n}_proj"] for n in ("gate", "up", "down")
            )
            h = norm(x, f"layers.{layer}.input_layernorm")
            keys = gb.dynamic_update_slice(keys, heads(h @ k), [0, start, 0])
            values = gb.dynamic_update_slice(values, heads(h @ v, rotate=False), [0, start, 0])
            updated.append((keys, values))
            seen = gb.attention(heads(h @ q), keys, values, visible)
            x = x + seen.transpose(1, 0, 2).reshape(x.shape) @ o
            h = norm(x, f"layers.{layer}.post_attention_layernorm")
            x = x + (gb.silu(h @ gate) * (h @ up)) @ down
        return updated, norm(gb.gather(x, last), "norm") @ weights["embed_tokens"]

    return step


class Conversation:
    """Keeps the cache between turns, and reads only the tokens that it has not seen."""

    def __init__(self, step, capacity, temperature, seed):
        self.step, self.capacity, self.temperature = step, capacity, temperature
        self.random, self.seen = np.random.default_rng(seed), []
        shape = (SHARED_HEADS, capacity + BLOCK, DEPTH)  # with room for the last block's padding
        self.cache = [(gb.zeros(shape), gb.zeros(shape)) for _ in range(LAYERS)]

    def read(self, tokens, width):
        padded = np.pad(tokens, (0, width - len(tokens)))
        start, last = np.int32(len(self.seen)), np.int32(len(tokens) - 1)
        self.cache, scores = self.step(self.cache, padded, start, last)
        self.seen += tokens
        return scores

    def draw(self, scores):
        noise = self.temperature * self.random.gumbel(size=CHOICES)
        likeliest = np.argpartition(-scores, CHOICES)[:CHOICES]
        return int(likeliest[np.argmax(scores[likeliest] + noise)])

    def reply(self, prompt):
        """Yield the tokens that follow `prompt`, which is the whole conversation so far."""
        while self.seen != prompt[: min(len(self.seen), len(prompt) - 1)]:
            self.seen.pop()
        while len(self.seen) < len(prompt):
            scores = self.read(prompt[len(self.seen) :][:BLOCK], BLOCK)
        while (
            len(self.seen) < self.capacity and (token := self.draw(scores.numpy())) != END_OF_TURN
        ):
            yield token
            scores = self.read([token], 1)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bits", type=int, choices=(4, 8), default=8, help="for each weight")
    parser.add_argument("--context", type=int, default=512, help="the most tokens in all")
    parser.add_argument("--temperature", type=float, default=0.3, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int)
    options = parser.parse_args(arguments)

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    settings = json.loads(Path(hf_hub_download(MODEL, "tokenizer_config.json")).read_bytes())
    template = SandboxedEnvironment().from_string(settings["chat_template"])
    step = make_step(packed_weights(options.bits))
    conversation = Conversation(step, max(options.context, 0), options.temperature, options.seed)

    messages = []
    print("Type a message and press Enter. An empty line ends the chat.", file=sys.stderr)
    while line := sys.stdin.readline().strip():
        messages.append({"role": "user", "content": line})
        prompt = tokenizer.encode(
            template.render(messages=messages, add_generation_prompt=True)
        ).ids
        if len(prompt) >= options.context:
            sys.exit(f"The chat has {len(prompt)} tokens. Start again with a larger --context.")
        answer, decoder = "", DecodeStream()  # it holds back a character until that is whole
        for token in conversation.reply(prompt):
            answer += (text := decoder.step(tokenizer, token) or "")
            print(text, end="", flush=True)
        print("\n")
        messages.append({"role": "assistant", "content": answer})


if __name__ == "__main__":
    main()
