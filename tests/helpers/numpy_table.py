"""Expressions that must mean the same in NumPy and in glbackend.numpy, and their operands.

An expression is evaluated with either module's names in scope. A pair gives ours first, then
NumPy's, where we take JAX's keywords.
"""

import numpy as np

_rng = np.random.default_rng(7)
NAN, INF = np.nan, np.inf

# Gradients are checked for the operands whose names are in lower case.
OPERANDS = {
    "s": np.array(0.7),
    "v": _rng.standard_normal(5),
    "w": _rng.standard_normal(5),
    "u": _rng.standard_normal(3),
    "m": _rng.standard_normal((3, 5)),
    "q": _rng.standard_normal((3, 3)),
    "t": _rng.standard_normal((2, 3, 5)),
    "pos": _rng.uniform(0.3, 3, 5),
    "unit": _rng.uniform(-0.9, 0.9, 5),
    "rising": np.array([-1.5, -0.2, 0.1, 0.9, 1.4]),
    "z": _rng.standard_normal(5) + 1j * _rng.standard_normal(5),
    "zm": _rng.standard_normal((3, 5)) + 1j * _rng.standard_normal((3, 5)),
    "holes": np.array([[1.5, NAN, -2, 4, 0.5], [NAN, 3, NAN, -1, 2], [0.25, 7, -3, 1, 2.5]]),
    "ODD": np.array([0.0, -0.0, 1, -1, 2.5, -3.5, 1e-20, -1e20, INF, -INF, NAN]),
    "BLANK": np.array([[NAN, NAN], [1, NAN]]),
    "TIES": np.array([2.0, 0, -0.0, 2, NAN, 1, -NAN, 0, 2]),
    "I": np.array([[3, -7, 0, 12, 3], [5, 5, -1, 2, 0], [-4, 25, 6, 1, 15]]),
    "J": np.array([2, 0, 4, 2, 1]),
    "K": np.array([[0, -1], [4, 2], [-3, 1]]),
    "BIG": np.array([2**31 - 1, -(2**31) + 1, 2**24 + 1, 1836311903, 1134903170]),
    "B": np.array([[1, 0, 1, 1, 0], [0, 0, 1, 0, 1], [1, 1, 0, 0, 1]], bool),
    "C": np.array([True, False, False, True, True]),
    "EMPTY": np.zeros((0, 3)),
}


def _each(names, *arguments):
    return [f"{name}({given})" for name in names.split() for given in arguments]


def _lines(text):
    return [item.strip() for line in text.splitlines() for item in line.split(";") if item.strip()]


_ELEMENTWISE = [
    *_each("exp sin cos tan sinh cosh tanh", "v", "ODD[:7]", "z"),
    *_each("exp2 expm1 cbrt sinc arctan atan arcsinh asinh", "v", "ODD"),
    *_each("deg2rad radians rad2deg degrees fabs positive", "v", "I"),
    *_each("log log2 log10 sqrt", "pos", "ODD", "z", "10**12"),
    *_each("log1p", "pos"),
    *_each("arcsin asin arccos acos arctanh atanh", "unit"),
    *_each("arccosh acosh", "pos + 1"),
    *_each("abs absolute sign negative square conj conjugate real imag angle", "v", "z", "I"),
    *_each("floor ceil trunc fix rint round around modf signbit frexp", "v * 3", "ODD"),
    *_each("isnan isinf isfinite isposinf isneginf nan_to_num logical_not", "ODD", "I"),
    *_each("isreal iscomplex isnan isinf isfinite nan_to_num rint", "z * C"),
    *_each("add subtract multiply divide true_divide", "m, v", "I, 2", "2.5, z", "B, J + 1"),
    *_each("floor_divide remainder mod fmod divmod", "m * 4, w", "I, J - 5", "BIG, -7"),
    *_each("maximum minimum fmax fmin", "m, v", "I, 0.5", "B, C", "ODD[:, None], ODD"),
    *_each("hypot logaddexp logaddexp2 copysign heaviside", "m, v", "ODD[:, None], ODD"),
    *_each("arctan2 atan2", "m, v"),
    *_each("power pow float_power", "pos, m", "I, J", "v, 3", "z, -2", "z * C, pos", "2, z"),
    *_each("equal not_equal less less_equal greater greater_equal", "I, J", "BIG, 2**40"),
    *_each("logical_and logical_or logical_xor", "B, C", "I, v * C"),
    *_each("bitwise_and bitwise_or bitwise_xor", "I, BIG", "B, C"),
    *_each("left_shift right_shift bitwise_left_shift bitwise_right_shift", "I, J"),
    *_each("invert bitwise_not bitwise_invert", "I", "B"),
    *_each("gcd", "BIG[:, None], BIG"),
    *_each("isclose allclose", "v, v + 1e-7", "ODD[:, None], ODD", "BIG, BIG - 1, 0, 0.5"),
    *_each("array_equal array_equiv", "I, I * 1.0", "m, v", "v, u", "ODD, ODD"),
    *_lines("""
    add(B, C); multiply(B, C); add([1, 2], [0.5, 1]); add(EMPTY, u); abs(B); floor(I); sqrt(J)
    reciprocal(v); reciprocal(z); reciprocal(J * 2 - 1); lcm(I, J); angle(z, deg=True)
    sqrt(-pos + 0j); round(v * 9, 2); round(v * 900, -2); round(I * 5, -1); round(z, 1)
    round(ODD * 1e17, 3); floor(log2(2.0 ** arange(-120, 120))); floor(log10(10.0 ** arange(10)))
    ldexp(v, I); ldexp(ODD[:7] * 1e-17, 180); sinc(v / 20); multiply(v, 2**40); divide(J, 2**40)
    nextafter(ODD[2:6], 0); nextafter(1.0, ODD); clip(m, -0.5, 0.5); clip(m, v, None)
    clip(I, max=4); clip(I, 0.5, 4); clip(v, 1, -1); clip(ODD, -1, 1); clip(I, -2**40, 2**40)
    nan_to_num(ODD, nan=1, posinf=2, neginf=3); isclose(z, z * 1.000001)
    isclose(ODD, ODD, equal_nan=True); array_equal(ODD, ODD, equal_nan=True)
    isclose(m, v, 0.5, 0.1)
    """),
    ("floor(cbrt(arange(99.0) ** 3))", "arange(99.0)"),
]

_CREATION = [
    *_each("array asarray ascontiguousarray", "[[1, 2], [3, 4]]", "m, int", "s", "True, 'float32'"),
    *_each("zeros ones", "3", "(2, 0), bool", "(), complex", "[2, 3], dtype=int64"),
    *_each("zeros_like ones_like", "I", "z", "B, float", "m, shape=2", "[1.5]"),
    *_each("hanning hamming blackman bartlett", "0", "1", "6"),
    *_each("eye tri", "3", "2, 4, 1, int", "4, 2, k=-1", "0"),
    *_each("tril_indices triu_indices", "3", "3, 1, 5", "4, -2, 2"),
    *_lines("""
    array(v, ndmin=3); copy(m); astype(m * 3, int32); astype(z * 1j * C, bool); astype(I, float64)
    from_dlpack(PLAIN); empty((2, 3)).shape; empty_like(I).shape; full((2, 5), v); full(3, 7)
    full(2, s); full(2, 1.5, int); full((1,), True); full_like(I, 2.7); full_like(m, s)
    identity(3, bool); arange(5); arange(2.0, 5); arange(5, 0); arange(5, 0, -2); arange(0, 1, 0.1)
    arange(3, dtype=float); arange(-3); arange(stop=4, step=2); arange(2**24, 2**24 + 3)
    arange(2.5, dtype=int); arange(int32(3)); linspace(0, 1); linspace(2, 3, 5, endpoint=False)
    linspace(0, 1, 1); linspace(0, 1, 0); linspace(v, s, 4, axis=-1); linspace(s, 3, 4, False, True)
    linspace([0], 49, 50, dtype=int); linspace(s, 3, 1)
    linspace(-9, 10, 20, dtype=int); linspace([0, 1], 1j, 3); logspace(0, 2, 4)
    logspace(v, 1, 3, base=2, axis=1); logspace(0, 1, 3, base=pos); geomspace(1, 1000, 4)
    geomspace(-pos, -9, 3, endpoint=False); indices((2, 3)); indices((2, 3), sparse=True)
    meshgrid(v, u); meshgrid(v, u, J, indexing="ij"); meshgrid(u, v, w, sparse=True); meshgrid(v)
    fromfunction(lambda i, j: i + 2 * j, (2, 3)); m[ix_([0, 2], [True, False, True, False, True])]
    mgrid[:2, 1:4]; mgrid[0:1:5j]; ogrid[:2, 0:1:3j]; r_[v, 0, 1:3]; c_[v, w]; c_[m, u]
    m[s_[1:, ::2]]; diag_indices(3); vander(v, 3); vander(J, increasing=True)
    """),
]

_INSPECTION = _lines("""
    (e, pi, inf, nan, euler_gamma); v[newaxis]; isinstance(asarray(v), ndarray); shape(m)
    shape([[1, 2]]); ndim(t); ndim(3); size(t); size(t, -1); isscalar(2.0); isscalar(v)
    broadcast_shapes((2, 1), 3); result_type(J, B) == J.dtype
    result_type(complex64, 1.0) == dtype("complex64"); iscomplexobj(z)
    promote_types(bool_, float32) == float32; can_cast(bool, int32); can_cast(complex128, float32)
    isrealobj(v); isdtype(v.dtype, "real floating"); isdtype(J.dtype, ("bool", "numeric"))
    iinfo(int32).max
    [issubdtype(v.dtype, kind) for kind in (floating, integer, inexact, number, complexfloating)]
    finfo(float32).eps
""")

_MOVES = [
    *_each("transpose permute_dims", "t", "t, (1, -1, 0)"),
    *_each("atleast_1d atleast_2d atleast_3d", "s, v, m, t", "2"),
    *_each(
        "concatenate concat", "[m, I]", "(m, q), axis=-1", "[m, v], axis=None", "t", "[EMPTY, q]"
    ),
    *_each("hstack vstack dstack column_stack stack", "[v, w]", "(m, I)", "[s, 1]"),
    *_each("split array_split", "m, [1, 3], 1", "v, [-2, 9]", "m, 3", "v, [3, 1]"),
    *_each("tril triu", "m", "t, 1", "B, -1", "v", "holes"),
    *_each("diag", "v", "m", "v, -2", "m, 3", "m, -9", "C, 1"),
    *[f"pad(m, ((1, 0), (2, 7)), {mode!r})" for mode in ("edge", "wrap", "reflect", "symmetric")],
    *[f"pad(I, 2, {mode!r})" for mode in ("maximum", "minimum", "mean", "median", "linear_ramp")],
    *_lines("""
    reshape(t, (5, -1)); reshape(m, 15); reshape(t, (6, 5), order="F"); ravel(t); ravel(m, "F")
    ravel(EMPTY); swapaxes(t, 0, -1); matrix_transpose(t); moveaxis(t, 0, -1)
    moveaxis(t, (0, 1), (2, 0)); expand_dims(v, -1); expand_dims(m, (0, -1, 2))
    squeeze(m[None, :, :1]); squeeze(m[None, :1], 1); squeeze(m[None], ()); broadcast_to(v, (2, 5))
    broadcast_to(s, 3); broadcast_arrays(u[:, None], J); flip(t); flip(t, (0, -1)); flip(t, ())
    flip(s); flipud(m); fliplr(zm); [rot90(m, k) for k in range(-1, 3)]; rot90(t, 1, (2, 0))
    roll(m, 2); roll(m, -1, 1); roll(t, (1, 7), (1, 2)); roll(m, 1, (0, 1)); roll(v, J[0])
    roll(EMPTY, 1, 0); tile(v, 2); tile(m, 2); tile(v, (2, 1, 2)); tile(s, 3); tile(v, 0)
    repeat(m, 2); repeat(m, 2, axis=0); repeat(m, [1, 0, 3], 0); repeat(s, 3); repeat(B, 0, 1)
    resize(v, (3, 4)); stack([m, I], -1); stack([v, w], dtype=complex); unstack(t, axis=1)
    append(m, v); append(m, [v * 2], 0); block([[m, q], [v, u]]); block([s, v]); array_split(v, 3)
    array_split(u, 4); hsplit(m, [2]); hsplit(v, 5); vsplit(m, 3); dsplit(t, [1]); diagflat(q, 1)
    diagonal(t, 1, 2, 1); diagonal(zm, -1); trace(t, 1, -2, -1); trace(B); pad(m, 1)
    pad(I, (1, 2), constant_values=7); pad(m, [(0, 1), (2, 0)], constant_values=[(1, 2), (3, 4)])
    pad(v, 2, constant_values=s); pad(m, 2, "reflect"); pad(v[:1], 2, "reflect"); pad(EMPTY, 1)
    pad(B, 1); pad(m, (1, 3), "linear_ramp", end_values=(5, -4)); pad(m, 1, "mean", stat_length=2)
    pad(m, {-1: (1, 2)}); take(m, K); take(m, K, 1); take(m, -1, axis=0); take(v, I, mode="wrap")
    take(v, I, mode="clip"); take(v, []); take_along_axis(m, K, 1)
    take_along_axis(t, K[None, :1], axis=-1); take_along_axis(m, J, None)
    take_along_axis(m[:1], K, 1); take_along_axis(m, argsort(m, 0), 0); choose(J % 3, [v, w, 9])
    choose(I, m, mode="clip"); delete(m, 1); delete(m, [0, -1], 1); delete(v, s_[::2])
    delete(v, []); insert(v, 1, s); insert(m, 1, u, axis=1); insert(v, [3, 0, 3], u)
    insert(m, [1], q, 1); insert(v, -1, u); insert(I, 0, 2.5, 0); unravel_index(J, (2, 3))
    unravel_index(4, (2, 3), "F"); ravel_multi_index((J, J), (5, 6))
    ravel_multi_index(I, (2, 3, 4), mode=("wrap", "clip", "wrap"), order="F")
    """),
    ("repeat(v, J, total_repeat_length=11)", "append(repeat(v, J), [v[-1]] * 2)"),
    ("take(m, [4, 5, -1], 1, mode='fill')", "take(m, [4, 0, 4], 1) * [1, nan, 1]"),
    ("take_along_axis(v, J * 2, 0, fill_value=9)", "where(J < 3, v[J * 2 % 5], 9)"),
    ("pad(v, 1, 'empty')", "pad(v, 1)"),
]

_REDUCTIONS = [
    *_each("sum prod mean var std max min amax amin ptp median", "t", "t, (0, -1), keepdims=True"),
    *_each("sum prod mean var max min median", "I, -1", "s", "holes, 1", "EMPTY, 1", "t, ()"),
    *_each("sum prod mean all any", "B, 0", "EMPTY, 0", "m, 1, where=B"),
    *_each("sum mean var std cumsum average", "zm, 1"),
    *_each("sum prod max min", "m, 0, initial=0.5, where=B", "EMPTY, 0, initial=2"),
    *_each("var std", "m, 1, ddof=1", "m, correction=1", "m, 1, where=B", "v, ddof=5", "v, mean=s"),
    *_each("all any count_nonzero", "I", "ODD[:, None], -1, keepdims=True", "z * 1j * C"),
    *_each(
        "argmax argmin", "m", "t, -2", "I, 1, keepdims=True", "m, keepdims=True", "TIES", "B, 1"
    ),
    *_each(
        "nansum nanprod nanmean nanvar nanstd nanmax nanmin nanmedian", "holes", "BLANK, 1", "I"
    ),
    *_each("nanargmax nanargmin nancumsum nancumprod", "holes", "holes, 0"),
    *_each("cumsum cumprod", "m", "t, -2", "B, 1", "s", "J, dtype=float"),
    *_each("cumulative_sum cumulative_prod", "v", "m, axis=-1, include_initial=True"),
    *[f"quantile(t, [0, 0.3, 0.5, 1], (0, 2), method={name!r})" for name in ("lower", "higher")],
    *[f"nanquantile(holes, 0.4, 1, method={name!r})" for name in ("nearest", "midpoint")],
    *_lines("""
    sum([[1, 2], [3, 4]], 0); sum(m * 3, dtype=int); sum(s, 0); max(B, 0); argmax(s); argmin(BIG)
    mean(BIG * 1.0); nanmean(holes, 1, keepdims=True); nanstd(holes, 0, ddof=2)
    nanmax(holes, 1, keepdims=True); nanmin(BLANK, 1, initial=3); quantile(m, 0.3)
    quantile(m, abs(unit), 1, keepdims=True); median(ODD[6:10]); percentile(I, [[25, 70]], 0)
    percentile(arange(11), 70, method="lower"); nanpercentile(holes, [10, 85], 1)
    median(ODD[[2, 8, 8]]); average(m); average(m, 1, pos); average(m, -1, pos, True, keepdims=True)
    average(t, (2, 1), abs(m.T)); average(I, 0, returned=True); cov(m); cov(v); cov(v, w); cov(zm)
    cov(m, rowvar=False, bias=True); cov(m, fweights=J, aweights=pos, ddof=2); corrcoef(m)
    corrcoef(v, w); diff(m); diff(I, 2, 0); diff(C); diff(m, prepend=0, append=q); diff(v, 7)
    ediff1d(m, s, [1, 2]); gradient(v); gradient(m, 2, rising); gradient(I, s, axis=1)
    gradient(v, rising, edge_order=2); trapezoid(m); trapezoid(m, u, axis=0); trapezoid(v, dx=s)
    trapezoid(m, m * m); unwrap(m * 5); unwrap(I, period=4, axis=0); unwrap(v * 9, 7); polyval(u, m)
    polyval([1, 2, 3], J); interp(m, rising, v); interp(m * 2, rising, z, -7, 7)
    interp(m * 4, w, v, period=3); interp(0.5, [0], [2]); interp(ODD, [-1, 1, 1, 2.5], [1, 2, 3, 4])
    digitize(I, [0, 3, 6]); digitize(I, [6, 3, 0], right=True); digitize(m, rising); histogram(m)[0]
    histogram(I, 4, (-1, 15)); histogram(holes, [-2, 0, 1, 4]); histogram(v, 3, (-2, 2), True, pos)
    histogram(ones(3), 2); histogram_bin_edges(m, 4); histogram2d(v, w, 3, [(-2, 2), (-1, 1)])
    histogram2d(v, w, ([-3, 0, 3], [-3, -1, 3]), None, True, pos); histogram(arange(50) + J[1], 49)
    gradient(ODD); gradient(u[:2]); interp([0, 1], [0, 1], [1e8, 1])
    interp(arange(9) / 2, arange(5), [1, nan, 3, inf, 5])
    nanpercentile(arange(101), [15, 30], method="higher")
    percentile(arange(101), array([53, 59]), method="lower")
    """),
    ("bincount(J, v, length=7)", "bincount(J, v, 7)"),
    ("quantile(v, array([-0.5, 1, 1.5]))", "max(v) * array([nan, 1, nan])"),
    ("nanargmax(BLANK, 1)", "array([-1, 0])"),
]

_SORTING = [
    *_each("sort", "m", "t, 0", "m, None", "TIES", "B", "EMPTY, 0"),
    *_each("argsort", "m, stable=True", "TIES, kind='stable'", "I, 0, 'stable'"),
    *_lines("""
    lexsort((J, C)); lexsort([I, I % 2], 0); partition(m, 2)[:, 2]; argpartition(v, [0, -1])[::4]
    searchsorted(rising, m); searchsorted(sort(J), 2, "right")
    searchsorted(v, w, sorter=argsort(v)); searchsorted(sort(TIES), ODD); where(B, m, v)
    where(J, 1, 0.5); where(C, z, 0); select([B, C], [m, v], 7); isin(I, J)
    isin(ODD, TIES, invert=True); isin(J, []); isin(I, [[3.0, 2.5]])
    """),
    ("argsort(TIES[:4], descending=True)", "array([0, 3, 1, 2])"),
    ("sort(m, descending=True)", "sort(m)[:, ::-1]"),
    ("nonzero(B, size=3)", "[axis[:3] for axis in nonzero(B)]"),
    ("where(C, size=4)", "[array([0, 3, 4, 0])]"),
    ("argwhere(B, size=9, fill_value=(-1, -2))", "append(argwhere(B), [[-1, -2]], 0)"),
    ("flatnonzero(J, size=5, fill_value=-1)", "array([0, 2, 3, 4, -1])"),
    ("compress(C, m, 1, size=4)", "pad(m[:, C], [(0, 0), (0, 1)])"),
    ("extract(B, m, size=2)", "m[B][:2]"),
    (
        "unique(J, return_counts=True, size=6)",
        "array([0, 1, 2, 4, 0, 0]), array([1, 1, 2, 1, 0, 0])",
    ),
    ("unique(J, size=5, fill_value=-1)", "array([0, 1, 2, 4, -1])"),
    ("union1d(I, J, size=3)", "union1d(I, J)[:3]"),
    ("intersect1d(I, J, size=4)", "array([0, 1, 2, 0])"),
    ("setdiff1d(J, I, size=2, fill_value=9)", "array([4, 9])"),
]

_PRODUCTS = [
    *_each("matmul linalg.matmul dot", "q, m", "v, w", "t, v", "u, t", "zm, z", "B, C", "I, J"),
    *_each("outer inner kron", "m, v", "s, v", "B, C"),
    *_each("tensordot linalg.tensordot", "t, m", "u, v, axes=0", "t, m.T, axes=([2, 1], [0, 1])"),
    *_each("vecdot linalg.vecdot", "t, v", "zm, m, axis=0"),
    *_each("cross linalg.cross", "q, u", "m, I, axis=0"),
    *[f"{name}({pair}, {mode!r})" for name in ("convolve", "correlate")
      for pair in ("v, w[:4]", "z[:2], v") for mode in ("full", "same", "valid")],
    *[f"linalg.norm(v, {order})" for order in (0, 1, 2, 3, -1.5, "inf", "-inf")],
    *[f"linalg.norm(t, {order}, (2, 1), True)" for order in ("'fro'", 1, -1, "inf", "-inf")],
    *_lines("""
    dot(t, swapaxes(t, 1, 2)); dot(2, m); dot(EMPTY.T, EMPTY); vdot(zm, m); matvec(t, v)
    vecmat(u, t); cross(u, v[:2]); einsum("bij,kj->bik", t, m); einsum("ii", q)
    einsum("i,ji,i", z, zm, v, optimize=True); convolve(J, BIG // 99); linalg.norm(t)
    linalg.norm(m, axis=-1); linalg.norm(zm, axis=0, keepdims=True); linalg.norm(I); linalg.norm(s)
    linalg.norm(EMPTY); linalg.vector_norm(t, axis=(0, 2), ord=3); linalg.matrix_norm(t, ord=1)
    linalg.outer(u, v); [linalg.matrix_power(q, n) for n in (0, 1, 5, -2)]
    linalg.solve(q, u); linalg.solve(q, t); linalg.solve(zm[:, :3], u); linalg.inv(zm[:, :3])
    linalg.inv(q); linalg.det(I[:, :3]); linalg.slogdet(q); linalg.cholesky(q + 9 * eye(3))
    linalg.cholesky(q + 9 * eye(3), upper=True)
    linalg.multi_dot([u, q, m, m.T]); linalg.trace(t, offset=1); linalg.diagonal(t)
    linalg.matrix_transpose(t); fft.fftfreq(5, 0.1); fft.fftfreq(4); fft.rfftfreq(5, s)
    """),
    *_each("fft.fft fft.ifft fft.irfft fft.hfft", "zm", "m, 4, 0, 'ortho'", "z, 3, norm='forward'"),
    ("linalg.norm(EMPTY, inf)", "0.0"),
    *_each("fft.rfft fft.ihfft", "m", "I, 4, 0, 'ortho'"),
    *_each("fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2", "t"),
    *_each("fft.fftn fft.ifftn fft.rfftn fft.irfftn", "t", "t, (4, -1), (2, 1), 'ortho'"),
    *_each("fft.fftshift fft.ifftshift", "t", "m, -1"),
]  # fmt: skip

CAPTURABLE = [*_ELEMENTWISE, *_CREATION, *_INSPECTION, *_MOVES, *_REDUCTIONS, *_SORTING, *_PRODUCTS]

# The values set the result's shape here, so jit refuses them.
DATA_DEPENDENT = [
    *_each("nonzero where flatnonzero argwhere", "I", "ODD", "J * 0"),
    *_each("unique", "I", "TIES, True, True, True", "B", "v", "K % 2, True, True, True, 0"),
    *_each("unique_all unique_counts unique_inverse", "I"),
    *_each("union1d intersect1d setdiff1d setxor1d", "I, J", "TIES, ODD[:-1]"),
    *_lines("""
    sort(unique_values(TIES)); unique(B, axis=1); argwhere(s); compress(C[:4], m, 1); extract(B, m)
    bincount(J); bincount(C, minlength=4); repeat(v, J); trim_zeros(J[1:])
    trim_zeros(v * [0, 1, 0, 1, 0], "b"); delete(v, J)
    """),
]
