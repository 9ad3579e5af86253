"""Continue a text with distilgpt2, whose weights (350 MB) come from the Hugging Face hub.

pip install "glbackend[examples]"
python examples/generate_text.py "The lighthouse keeper looked out and saw"
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import glbackend as gb

MODEL = "distilbert/distilgpt2"
LAYERS, HEADS, DEPTH, LONGEST_TEXT, END_OF_TEXT = 6, 12, 64, 1024, 50256
BLOCK = 16  # A prompt is read this many tokens at a time, so one capture serves every length.


def make_step(weights):
    """The weights are closed over, so `jit` prepares them once, for both of its captures."""

    def parameters(name):
        return weights[f"transformer.{name}.weight"], weights[f"transformer.{name}.bias"]

    def dense(x, name):
        kernel, bias = parameters(name)
        return x @ kernel + bias

    # Donating the cache lets each step write into it, instead of copying it.
    @gb.jit(donate=(0,))
    def step(cache, tokens, start, last):
        """Add `tokens` to the cache at `start`, and predict what follows the one at `last`."""
        positions = start + gb.range(len(tokens), dtype="int32")
        embeddings = weights["transformer.wte.weight"]
        x = gb.gather(embeddings, tokens) + gb.gather(weights["transformer.wpe.weight"], positions)
        # Shapes never change: the cache is a fixed buffer, and a mask hides its unwritten part.
        visible = gb.range(cache[0][0].shape[1], dtype="int32") <= positions[:, None]
        updated = []
        for layer, (keys, values) in enumerate(cache):
            name = f"h.{layer}"
            qkv = dense(gb.layer_norm(x, *parameters(f"{name}.ln_1")), f"{name}.attn.c_attn")
            q, k, v = qkv.reshape(-1, 3, HEADS, DEPTH).transpose([1, 2, 0, 3])
            keys = gb.dynamic_update_slice(keys, k, [0, start, 0])
            values = gb.dynamic_update_slice(values, v, [0, start, 0])
            updated.append((keys, values))
            heads = gb.attention(q, keys, values, visible).transpose([1, 0, 2])
            x = x + dense(heads.reshape(x.shape), f"{name}.attn.c_proj")
            hidden = dense(gb.layer_norm(x, *parameters(f"{name}.ln_2")), f"{name}.mlp.c_fc")
            x = x + dense(gb.gelu(hidden, approximate=True), f"{name}.mlp.c_proj")
        x = gb.layer_norm(gb.gather(x, last), *parameters("ln_f"))
        return updated, gb.argmax(gb.matmul(x, embeddings, transpose_b=True))

    return step


def generate(step, prompt, capacity):
    """Yield the likeliest next token, until the text ends or has `capacity` tokens."""
    shape = (HEADS, capacity + BLOCK, DEPTH)  # with room for the last block's padding
    cache = [(gb.zeros(shape), gb.zeros(shape)) for _ in range(LAYERS)]
    for start in range(0, len(prompt), BLOCK):
        block = prompt[start : start + BLOCK]
        padded = np.pad(block, (0, BLOCK - len(block)))
        cache, token = step(cache, padded, np.int32(start), np.int32(len(block) - 1))
    for position in range(len(prompt), capacity):
        if token.item() == END_OF_TEXT:
            return
        yield token.item()
        cache, token = step(cache, token.reshape(1), np.int32(position), np.int32(0))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="The lighthouse keeper looked out and saw")
    parser.add_argument("--tokens", type=int, default=40, help="the most tokens to add")
    options = parser.parse_args(arguments)
    if options.tokens < 0:
        parser.error("--tokens cannot be negative")

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    prompt = tokenizer.encode(options.prompt).ids or [END_OF_TEXT]
    if len(prompt) + options.tokens > LONGEST_TEXT:
        parser.error(f"the model takes {LONGEST_TEXT} tokens, and the prompt has {len(prompt)}")
    step = make_step(gb.load_weights(hf_hub_download(MODEL, "model.safetensors")))

    print(options.prompt, end="", flush=True)
    decoder = DecodeStream()  # holds back the bytes of a character until it is whole
    for token in generate(step, prompt, len(prompt) + options.tokens):
        print(decoder.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
