import itertools

import numpy as np
import pytest

import glbackend as gb
from glbackend.kernels.farmhash import fingerprint64

TEXTS = ["the cat,  sat\n", "", "née 12\u00a0$3 ", "aaa"]


def plain(tensor):
    return [item.decode() if isinstance(item, bytes) else item for item in tensor.tolist()]


def test_fingerprints_agree_with_tfjs_at_every_length(tfjs, rng):
    data = rng.bytes(400)
    script = """return input.map(
        (_, size) => tf.util.fingerPrint64(Uint8Array.from(input.slice(0, size))).toString())"""
    assert [str(fingerprint64(data[:size])) for size in range(400)] == tfjs(script, list(data))


def test_hash_buckets_are_tensorflows():
    assert gb.string_to_hash_bucket_fast([["a", "b"], ["c", "d"]], 10).tolist() == [[9, 2], [2, 5]]


def test_regex_replacement_agrees_with_tfjs(tfjs):
    rules = [
        (" +", "_"),
        (r"(\w)(\d)?", "$2$1$3$12$0"),
        (r"(?<word>\w+)\s", "[$<word>|$&|$$|$<other>]"),
        ("aa", "$`-$'"),
        (r"t$|[$\]]|\$3", r"\1$<x>"),
        ("a[^]", "é"),
        (r"\u00e9|[\u0030-\u0031]", "_"),
        ("a*", "-"),
        (r"[\s,]+|\S$", "_"),
        (r"\b|$", "|"),
    ]
    calls = [(*rule, everywhere) for rule in rules for everywhere in (True, False)]
    script = """return input.calls.map(
        (call) => tf.string.staticRegexReplace(input.texts, ...call).arraySync())"""
    got = [plain(gb.static_regex_replace(TEXTS, *call)) for call in calls]
    assert got == tfjs(script, {"texts": TEXTS, "calls": calls})


@pytest.mark.parametrize("syntax", ["javascript", "re2"])
def test_patterns_cannot_hang_and_know_classes(syntax):
    def replace(text, pattern):
        return plain(gb.static_regex_replace([text], pattern, "", syntax=syntax))[0]

    assert replace("a" * 400 + "!", "^(a+)+$") == "a" * 400 + "!"
    assert replace("a, b! «c»", r"[[:punct:]\s]") == "ab«c»"
    assert replace("a, b! «c»", r"\p{P}") == "a b c"


@pytest.mark.parametrize(
    "text, pattern, rewrite, first, every",
    [
        ("ab cd", r"(\w)(\w)(x)?", r"\2\1\3$1", "ba$1 cd", "ba$1 dc$1"),
        ("a.b", r"\Q.\E|b\z", r"\\\0", r"a\.b", r"a\.\b"),
        ("baaac", "a*", "-", "-baaac", "-b-c-"),
        ("né", "", "|", "|né", "|n|é|"),
        ("a\n", "$", "!", "a\n!", "a\n!"),
    ],
)
def test_tensorflows_syntax(text, pattern, rewrite, first, every):
    for everywhere, wanted in ((False, first), (True, every)):
        result = gb.static_regex_replace([text], pattern, rewrite, everywhere, syntax="re2")
        assert plain(result) == [wanted]


def test_splits_and_n_grams_agree_with_tfjs(tfjs):
    splits = list(itertools.product([" ", ", ", "a"], [True, False]))
    grams = [
        (list("abcdef"), [0, 4, 4, 5, 6], "|", widths, "<", ">", padding, preserve)
        for widths in ([1], [3, 2], [6])
        for padding in (-1, 0, 1, 2)
        for preserve in (True, False)
    ]
    script = """const lists = (result) => Object.values(result).map((t) => t.arraySync());
        return [
          ...input.splits.map((call) => lists(tf.string.stringSplit(input.texts, ...call))),
          ...input.grams.map(([data, splits, ...rest]) =>
            lists(tf.string.stringNGrams(data, tf.tensor1d(splits, 'int32'), ...rest)))]"""
    results = [gb.string_split(TEXTS, *call) for call in splits]
    results += [gb.string_n_grams(*call) for call in grams]
    wanted = tfjs(script, {"texts": TEXTS, "splits": splits, "grams": grams})
    assert [list(map(plain, result)) for result in results] == wanted


def test_bytes_that_are_not_text_are_kept():
    data = np.array([b"\xff a\0"], object)
    assert gb.static_regex_replace(data, "a", "b").tolist() == [b"\xff b\0"]
    assert gb.static_regex_replace(data, "[^a]", "<$&>", False).tolist() == [b"<\xff> a\0"]
    assert gb.static_regex_replace(data, "a", "b", syntax="re2").tolist() == [b"\xff b\0"]
    assert gb.string_split(data, "")[1].tolist() == [b"\xff", b" ", b"a", b"\0"]


def test_a_match_never_cuts_a_character_in_two():
    assert plain(gb.static_regex_replace(["aébc"], r"\B", "-")) == ["aéb-c"]


def test_no_strings():
    assert [part.tolist() for part in gb.string_split([], " ")] == [[], [], [0, 0]]
    assert gb.string_to_hash_bucket_fast([], 3).shape == (0,)
    assert gb.static_regex_replace([], "a", "b").dtype == "string"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.static_regex_replace(["a"], "(", ""), r"cannot use the pattern '\('"),
        (lambda: gb.static_regex_replace(["a"], "(?<=a)b", ""), "Lookaround"),
        (lambda: gb.static_regex_replace(["a"], "a", 1), "rewrite must be text"),
        (lambda: gb.static_regex_replace(["a"], "(?=a)", "", syntax="re2"), "invalid perl"),
        (lambda: gb.static_regex_replace(["a"], "a", r"\1", syntax="re2"), "no group"),
        (lambda: gb.string_split([1, 2], " "), "cannot convert int32 values to string"),
        (lambda: gb.string_split("a b", " "), "input must have rank 1"),
        (lambda: gb.string_n_grams(["a"], [0, 2], " ", [1]), "data_splits must rise from 0 to 1"),
        (lambda: gb.string_n_grams(["a"], [0, 1], " ", [2**30], pad_width=-1), "may have"),
        (lambda: gb.string_to_hash_bucket_fast(["a"], 0), "num_buckets must be from 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call()
