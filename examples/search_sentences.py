"""Search sentences by meaning, with MiniLM's ONNX file (90 MB) from the Hugging Face hub.

pip install "glbackend[examples,onnx]"
python examples/search_sentences.py "something to eat" --lines notes.txt
"""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import glbackend as gb

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH, LONGEST_TEXT = 8, 256
SENTENCES = [
    "The train to the coast leaves at noon.",
    "Knead the dough, and let it rise overnight.",
    "A kitten fell asleep in the laundry basket.",
    "Interest rates were left unchanged this quarter.",
    "The shader compiles, but draws nothing.",
    "Heavy rain is expected by the evening.",
]


def make_embedder():
    model = gb.load_model(hf_hub_download(MODEL, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(LONGEST_TEXT)
    tokenizer.enable_padding(pad_to_multiple_of=16)  # each length is a capture, so have few

    def embed(texts):
        """A unit vector for each text: the mean of its tokens' vectors."""
        encodings = tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = (model.predict(inputs)["last_hidden_state"] * mask[..., None]).sum(1)
        return sums / gb.norm(sums, axis=1, keep_dims=True)

    return embed


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("query", nargs="?", default="how to bake bread")
    parser.add_argument("--lines", type=Path, help="a UTF-8 file with a sentence on each line")
    arguments = parser.parse_args(argv)
    lines = arguments.lines.read_text("utf-8-sig").splitlines() if arguments.lines else SENTENCES
    if not (sentences := sorted(filter(str.strip, lines), key=len)):
        parser.error(f"{arguments.lines} has no sentences")

    embed = make_embedder()
    vectors = gb.concat([embed(sentences[i : i + BATCH]) for i in range(0, len(sentences), BATCH)])
    similarities = (embed([arguments.query]) @ vectors.T)[0]
    scores, places = gb.topk(similarities, min(3, len(sentences)))
    for score, place in zip(scores.tolist(), places.tolist(), strict=True):
        print(f"{score:5.2f}  {sentences[place]}")


if __name__ == "__main__":
    main()
