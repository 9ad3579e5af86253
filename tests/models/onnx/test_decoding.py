"""GroupQueryAttention's inputs, and the loop that hands each present back as the next past."""

import numpy as np
import pytest
from onnx_graphs import assert_same, build, floats, load, reference
from texture_memory import peak_memory

import glbackend as gb

HEADS, SHARED, DEPTH, WIDTH = 4, 2, 16, 64
SLOW = pytest.mark.ci("minutes of compiling")
NAMES = ("k0", "v0", "k1", "v1")


def decoder(attrs="", extra="", last_attrs=None, prologue="", **weights):
    """Two layers, wired as ONNX Runtime's builder wires them. `extra` follows the rotary tables."""
    body = f"""count = ReduceSum<keepdims=0>(mask, axes) last = Sub(count, axes)
        n = Cast<to=6>(last) shape = Shape(mask) length = Gather(shape, one) t = Cast<to=6>(length)
        {prologue} x0 = Gather(table, ids)"""
    for i, own in enumerate([attrs, attrs if last_attrs is None else last_attrs]):
        settings = f"num_heads={HEADS}, kv_num_heads={SHARED}, do_rotary=1{', ' * bool(own)}{own}"
        body += f"""
            qkv{i} = MatMul(x{i}, w) x{i + 1}, new_k{i}, new_v{i} =
            com.microsoft.GroupQueryAttention<{settings}>
            (qkv{i}, , , k{i}, v{i}, n, t, c, s{extra})"""
    angles = np.arange(600, dtype=np.float32)[:, None] * floats(DEPTH // 2)
    weights |= {"table": floats(50, WIDTH), "w": floats(WIDTH, 2 * WIDTH) / 8}
    weights |= {"c": np.cos(angles), "s": np.sin(angles), "axes": np.array([1]), "one": np.array(1)}
    inputs = {"ids": np.ones((1, 1), int), "mask": np.ones((1, 1), int)} | empty()
    return build(body, inputs, " ".join(["x2", *(f"new_{n}" for n in NAMES)]), weights=weights)


def empty(batch=1, slots=0):
    return dict.fromkeys(NAMES, np.zeros((batch, SHARED, slots, DEPTH), np.float32))


def step(predict, past, mask, count):
    """The outputs, and the next past."""
    ids = np.random.default_rng(mask.shape).integers(0, 50, (len(mask), count))
    outputs = predict({"ids": ids, "mask": mask, **past})
    return outputs, {name: outputs[f"new_{name}"] for name in NAMES}


def follow(message, counts, past=None, prompt_mask=None, checked=NAMES):
    """Feed so many tokens at a time, beside ONNX Runtime. Presents are read only at the end."""
    model, past = load(message), past or empty()
    ours, theirs, pairs = past, past, []
    mask = np.ones((len(past["k0"]), 0), int)
    for count in counts:
        mask = np.pad(mask, [(0, 0), (0, count)], constant_values=1)
        mask = prompt_mask if prompt_mask is not None and not pairs else mask
        got, ours = step(model.predict, ours, mask, count)
        want, theirs = step(lambda inputs: reference(message, inputs), theirs, mask, count)
        pairs.append((got, want, mask[:, -count:, None]))
    for got, want, is_real in pairs:
        np.testing.assert_allclose(got["x2"].numpy() * is_real, want["x2"] * is_real, atol=1e-4)
        for name in checked:
            assert_same({name: got[f"new_{name}"]}, {name: want[f"new_{name}"]})
    return model


def test_tokens_match_and_share_a_capture():
    before = gb.memory().captures
    follow(decoder(), [1] * 18)
    assert gb.memory().captures - before == 2  # one of them only finds the query's shape


@SLOW
def test_prompts_of_many_lengths_share_a_recording():
    model, counts = load(message := decoder()), []
    for length in (12, 16, 20, 44, 24):
        arguments = empty(), np.ones((1, length), int), length
        wanted, _ = step(lambda inputs: reference(message, inputs), *arguments)
        assert_same(step(model.predict, *arguments)[0], wanted)
        counts.append(gb.memory().captures)
    assert counts[-1] == counts[1]


@SLOW
def test_the_loop_matches_across_merges_and_further_prompts():
    follow(decoder(), [20, *[1] * 18, 3, 1, 12, 1])


@pytest.mark.parametrize(
    ("attrs", "extra", "weights"),
    [
        ("local_window_size=6, softcap=1.5", ", , , sinks", {"sinks": floats(HEADS)}),
        ("smooth_softmax=1, rotary_interleaved=1", "", {}),
    ],
)
@SLOW
def test_the_loop_matches_with_other_settings(attrs, extra, weights):
    follow(decoder(attrs, extra, **weights), [9, 1, 1])


@SLOW
def test_a_bias_may_grow_with_the_mask():
    prologue = """f = Cast<to=1>(mask) ramp = CumSum(f, one) row = Unsqueeze(ramp, front)
        ids_shape = Shape(ids) sides = Concat<axis=0>(axes, ids_shape, axes)
        wide = Expand(row, sides) bias = Sin(wide)"""
    before = gb.memory().captures
    follow(decoder(extra=", , bias", prologue=prologue, front=np.array([1, 2])), [9, *[1] * 6])
    assert gb.memory().captures - before <= 4


@SLOW
def test_a_batch_may_have_prompts_of_several_lengths():
    lengths = np.arange(9) < np.array([[9], [4]])
    follow(decoder(), [9, 1, 1], empty(2), lengths.astype(int), checked=())


@SLOW
def test_the_past_may_be_a_buffer_of_fixed_length():
    follow(decoder(), [9, 1, 1], empty(slots=16))


@SLOW
def test_a_sliding_cache_evicts_as_onnx_runtime_does():
    message = decoder(last_attrs="local_window_size=4, sliding_window_cache=1")
    past = empty() | {name: empty(slots=6)[name] for name in NAMES[2:]}
    follow(message, [9, *[1] * 6], past, checked=NAMES[:2])


@SLOW
def test_a_past_that_was_kept_can_be_continued_or_cut_short():
    message = decoder()
    model, pasts = load(message), {0: empty()}
    for seen, end in [(0, 9), *zip(range(9, 30), range(10, 31), strict=True)]:
        pasts[end] = step(model.predict, pasts[seen], np.ones((1, end), int), end - seen)[1]
    for kept, end in [(12, 13), (25, 26), (30, 28), (30, 11)]:
        mask = np.ones((1, end), int)
        got, _ = step(model.predict, pasts[kept], mask, 1)
        arrays = {name: past.numpy()[:, :, : end - 1] for name, past in pasts[kept].items()}
        want, _ = step(lambda inputs: reference(message, inputs), arrays, mask, 1)
        assert_same({name: x[:, :, :end] if x.ndim == 4 else x for name, x in got.items()}, want)


@SLOW
def test_tokens_share_a_capture_in_level_memory_and_do_not_copy_the_cache():
    model, copied = load(decoder()), []
    _, past = step(model.predict, empty(), np.ones((1, 400), int), 400)

    def run(first, last):
        nonlocal past
        for end in range(first, last):
            with gb.profile() as profile:
                _, past = step(model.predict, past, np.ones((1, end), int), 1)
            copied.append(sum(np.prod(item.output_shape) for item in profile.timeline))

    run(401, 440)
    captures = gb.memory().captures
    copied.clear()
    with peak_memory() as peak:
        run(440, 504)
    cache = sum(tensor.size for tensor in past.values())
    assert gb.memory().captures == captures
    assert peak.bytes < 4 * 1.5 * cache
    assert np.mean(copied) < cache / 2


def test_a_session_hands_arrays_back_and_still_shares_a_capture():
    message, past = decoder(), empty()
    session, before = gb.InferenceSession(message.SerializeToString()), gb.memory().captures
    names = [output.name for output in session.get_outputs()]
    for end in range(1, 5):
        mask = np.ones((1, end), int)
        want, _ = step(lambda inputs: reference(message, inputs), past, mask, 1)
        got, past = step(
            lambda x: dict(zip(names, session.run(None, x), strict=True)), past, mask, 1
        )
        assert_same(gb.tree_map(gb.tensor, got), want)
    assert gb.memory().captures - before == 2


def test_a_mask_that_does_not_count_the_past_is_refused():
    model = load(decoder())
    with pytest.raises(gb.ArgumentError, match="does not fit its past"):
        step(lambda x: model.apply({}, x), empty(slots=3), np.ones((1, 9), int), 1)
    with pytest.raises(gb.ArgumentError, match="must count the past and the new tokens"):
        step(model.predict, empty(slots=3), np.ones((1, 9), int), 1)


def attention(attrs, inputs, **weights):
    settings = f"num_heads={HEADS}, kv_num_heads={SHARED}{attrs}"
    body = f"y = com.microsoft.GroupQueryAttention<{settings}>({inputs})"
    return build(body, {"x": floats(1, 1, 1)}, weights=weights)


@SLOW
def test_padded_chunks_and_attention_in_both_directions():
    past, x = floats(2, SHARED, 8, DEPTH), {"x": floats(2, 3, 2 * WIDTH)}
    given = {"k": past, "v": -past, "n": np.int32([6, 2]), "t": np.int32(8), "q": np.int32([3, 1])}
    chunks = attention("", "x, , , k, v, n, t, , , , , , , , , , q", **given)
    is_real = (np.arange(3) < given["q"][:, None])[..., None]
    got, want = load(chunks).predict(x)["y"].numpy(), reference(with_presents(chunks), x)["y"]
    np.testing.assert_allclose(got * is_real, np.where(is_real, want, 0), atol=1e-5)

    both_ways = attention(", causal=0", "x, , , , , n, t", n=np.int32([2, 2]), t=np.int32(3))
    assert_same(load(both_ways).predict(x), reference(with_presents(both_ways), x))


@SLOW
def test_gradients_reach_the_input_and_the_sinks():
    lengths = {"n": np.int32([2]), "t": np.int32(3)}
    model = load(
        attention(", softcap=2.0", "x, , , , , n, t, , , , , z", z=floats(HEADS), **lengths)
    )
    gb.check_gradient(lambda x, z: model.apply({"z": z}, x), floats(1, 3, 2 * WIDTH), floats(HEADS))


def with_presents(message):
    message.graph.node[0].output.extend(["new_k", "new_v"])
    return message


@SLOW
def test_queries_and_keys_are_normalised_by_head():
    """ONNX Runtime's CPU provider lacks this, so it gets them normalised."""
    x, scales = floats(1, 3, 2 * WIDTH), np.abs(floats(2, DEPTH))
    lengths = {"n": np.int32([2]), "t": np.int32(3)}
    inputs = "x, , , , , n, t, , , , , , , , qs, ks"
    model = load(attention(", k_norm_epsilon=0.5", inputs, qs=scales[0], ks=scales[1], **lengths))
    q, k, v = np.split(x.reshape(1, 3, -1, DEPTH), [HEADS, HEADS + SHARED], 2)
    q, k = (
        y / np.sqrt(np.mean(y * y, -1, keepdims=True) + epsilon) * scale
        for y, epsilon, scale in zip((q, k), (1e-6, 0.5), scales, strict=True)
    )
    plain = with_presents(attention("", "x, , , , , n, t", **lengths))
    normalised = np.concatenate([q, k, v], 2).reshape(x.shape)
    assert_same(model.predict({"x": x}), reference(plain, {"x": normalised}))
