"""Small ONNX models of several kinds. Each entry of SAMPLES gives a model and inputs for it."""

import numpy as np
from onnx_graphs import build, floats


def classifier():
    """From x [batch, 3, height, width] to five probabilities. One weight is a Constant node."""
    body = """
        c = Conv<pads=[1, 1, 1, 1]>(x, filter, bias)
        n = BatchNormalization(c, gamma, beta, mean, variance)
        features = Relu(n)
        big = Resize<mode="linear">(features, , scales)
        p = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(big)
        g = GlobalAveragePool(p)
        size = Shape<end=1>(g)
        rest = Constant<value_ints=[-1]>()
        shape = Concat<axis=0>(size, rest)
        flat = Reshape(g, shape)
        offset = Constant<value=float[5] {1, 0, -1, 0, 2}>()
        logits = Gemm<transB=1>(flat, dense, offset)
        y = Softmax(logits)
    """
    weights = {"filter": floats(64, 3, 3, 3) / 5, "dense": floats(5, 64) / 8}
    weights |= {
        name: floats(64, seed=i) for i, name in enumerate(["bias", "gamma", "beta", "mean"])
    }
    weights |= {"variance": floats(64) ** 2 + 1, "scales": np.float32([1, 1, 2, 2])}
    return build(body, {"x": floats(1, 3, 6, 6)}, weights=weights)


def loops():
    """Doubles x while its sum is below 20, then a running sum of each step, negated on request."""
    body = """
        limit = Constant<value_float=20.0>()
        going = Constant<value=bool {1}>()
        last, steps = Loop(, going, x) <body = step (int64 i, bool c, float[2] v)
                => (bool more, float[2] twice, float[2] shown) {
            twice = Add(v, v)
            total = ReduceSum<keepdims=0>(twice)
            more = Less(total, limit)
            shown = Mul(twice, gain)
        }>
        final, sums = Scan<num_scan_inputs=1, body = add (float[2] s, float[2] r)
                => (float[2] t, float[2] u) { t = Add(s, r) u = Identity(t) }>(last, steps)
        y = If(flip) <then_branch = yes () => (float[] a) { a = local.negate<by=2.0>(sums) },
            else_branch = no () => (float[] b) { b = Identity(sums) }>
    """.replace("float[] ", "float[?, 2] ")
    functions = """<domain: "local", opset_import: ["": 21]>
        negate <by> (a) => (b) { k = Constant<value_float: float = @by>() n = Neg(a) b = Mul(n, k) }
    """
    inputs = {"x": np.float32([1, 2]), "flip": np.array(True)}
    return build(body, inputs, weights={"gain": np.float32([1, 3])}, functions=functions), inputs


def encoder():
    """Embeddings, a layer norm, attention and a GELU, all in pieces, as exporters write them."""
    body = """
        e = Gather(table, ids)
        mean = ReduceMean<axes=[-1]>(e)
        d = Sub(e, mean)
        square = Pow(d, two)
        variance = ReduceMean<axes=[-1]>(square)
        padded = Add(variance, epsilon)
        root = Sqrt(padded)
        n = Div(d, root)
        q = MatMul(n, w)
        keys = Transpose<perm=[0, 2, 1]>(n)
        product = MatMul(q, keys)
        scores = Div(product, two)
        shares = Softmax<axis=-1>(scores)
        a = MatMul(shares, n)
        shrunk = Div(a, root_two)
        erf = Erf(shrunk)
        gate = Add(erf, one)
        gated = Mul(a, gate)
        y = Mul(gated, half)
    """
    numbers = {"two": 2, "epsilon": 1e-5, "root_two": 2**0.5, "one": 1, "half": 0.5}
    weights = {name: np.float32(value) for name, value in numbers.items()}
    weights |= {"table": floats(40, 4), "w": floats(4, 4)}
    inputs = {"ids": np.array([[3, 39, -1], [0, 7, 8]])}
    return build(body, inputs, opset=13, weights=weights), inputs


def mixture():
    """Recurrent, quantised, indexing and sequence ops."""
    body = """
        steps, state = GRU<hidden_size=2>(x, w, r)
        rows = Squeeze(steps, one)
        q, scale, zero = DynamicQuantizeLinear(rows)
        back = DequantizeLinear(q, scale, zero)
        best, places = TopK<axis=0>(back, one)
        picked = GatherElements<axis=0>(rows, places)
        written = ScatterElements<axis=0, reduction="add">(rows, places, picked)
        wide = Pad<mode="reflect">(written, pads)
        items = SplitToSequence<axis=0>(wide)
        joined = ConcatFromSequence<axis=1>(items)
        cut = Slice(joined, one, nine, one)
        y = ConvTranspose<strides=[2], pads=[0, 1]>(cut, filter)
    """
    weights = {"w": floats(1, 6, 3), "r": floats(1, 6, 2), "filter": floats(8, 1, 2)}
    weights |= {"one": np.array([1]), "nine": np.array([9]), "pads": np.array([1, 0, 0] * 2)}
    inputs = {"x": floats(3, 2, 3)}
    return build(body, inputs, weights=weights), inputs


SAMPLES = {
    "classifier": lambda: (classifier(), {"x": floats(1, 3, 4, 4)}),
    "loops": loops,
    "encoder": encoder,
    "mixture": mixture,
}
