"""A valid call of every public op.

An op takes each argument from its entry in `BY_OP`, else from its default, else from `BY_NAME`.
So a new op whose parameters have the usual names needs no entry. A list under the name of a
`*parameter` is spread.
"""

import inspect

import numpy as np


def floats(*shape):
    """Distinct values from 0.15 to 0.85, in no order: inside most domains, and away from ties."""
    count = int(np.prod(shape))
    values = np.linspace(0.15, 0.85, count) if count > 1 else np.array([0.4])
    return np.random.default_rng(count).permutation(values).reshape(shape).astype(np.float32)


MATRIX, OTHER = floats(2, 3), floats(2, 3)[::-1] + np.float32(0.07)
IMAGES, VOLUMES = floats(1, 3, 3, 2), floats(1, 2, 2, 2, 2)
MASK = np.array([[True, False, True], [False, False, True]])
CONVOLUTION = {"x": IMAGES, "filter": floats(2, 2, 2, 2)}
FUSED = {"bias": floats(2), "activation": "prelu", "prelu_activation_weights": floats(2)}
SCALED = {"scale": floats(3), "offset": floats(3)}

BY_NAME = {
    **dict.fromkeys(["x", "a", "values", "logits", "predictions", "losses", "real"], MATRIX),
    **dict.fromkeys(["b", "labels", "multi_class_labels", "onehot_labels", "imag"], OTHER),
    **dict.fromkeys(["image", "images"], IMAGES),
    **dict.fromkeys(["q", "k", "v"], floats(1, 2, 3)),
    **dict.fromkeys(["tensors", "vectors"], (MATRIX, OTHER)),
    **dict.fromkeys(["condition", "mask"], MASK),
    **dict.fromkeys(["filter_size", "frame_length", "frame_step", "max_output_size"], 2),
    **dict.fromkeys(["indices", "segment_ids"], (0, 1)),
    "shape": (2, 3),
    "size": (2, 2),
    "paddings": ((1, 0), (0, 1)),
    "window_length": 4,
    "signal": floats(4),
    "sorted_sequence": np.sort(OTHER),
    "boxes": np.array([[0.1, 0.1, 0.6, 0.7], [0.2, 0.15, 0.8, 0.9]], np.float32),
    "scores": floats(2),
    "data": MATRIX,
}


def each(names, **arguments):
    return dict.fromkeys(names.split(), arguments)


BY_OP = {
    **each("logical_and logical_or logical_xor bitwise_and", a=MASK, b=~MASK),
    **each("logical_not bitwise_not all any", x=MASK),
    **each("bitwise_or bitwise_xor left_shift right_shift", a=(5, 6), b=(1, 2)),
    **each("matmul dot", b=floats(3, 2)),
    **each("conv2d depthwise_conv2d", **CONVOLUTION),
    **each("max_pool avg_pool max_pool_with_argmax local_response_normalization", x=IMAGES),
    **each("max_pool3d avg_pool3d", x=VOLUMES, filter_size=2),
    **each("layer_norm batch_norm_training", **SCALED),
    **each("random_uniform random_normal truncated_normal", seed=1),
    **each("absolute_difference mean_squared_error compute_weighted_loss", weights=floats(2, 1)),
    **each("huber_loss hinge_loss log_loss", weights=floats(2, 1)),
    **each("bincount dense_bincount", x=(0, 2), weights=floats(2), size=3),
    "acosh": {"x": MATRIX + 1},
    "band_part": {"num_lower": 0, "num_upper": 1},
    "batch_norm": {"mean": floats(3), "variance": floats(3), **SCALED},
    "batch_to_space_nd": {"block_shape": (2,), "crops": ((0, 1),)},
    "broadcast_args": {"s0": (2, 1), "s1": (3,)},
    "cast": {"dtype": "float32"},
    "clip_by_value": {"clip_value_min": 0.2, "clip_value_max": 0.8},
    "conv1d": {"x": floats(1, 3, 2), "filter": floats(2, 2, 2)},
    "conv2d_transpose": {**CONVOLUTION, "output_shape": (1, 4, 4, 2)},
    "conv3d": {"x": VOLUMES, "filter": VOLUMES},
    "conv3d_transpose": {"x": VOLUMES, "filter": VOLUMES, "output_shape": (1, 2, 3, 3, 2)},
    "crop_and_resize": {"box_ind": (0, 0), "crop_size": (2, 2)},
    "depth_to_space": {"x": floats(1, 1, 2, 4), "block_size": 2},
    "dilation2d": {"x": IMAGES, "filter": floats(2, 2, 2) / 9},
    "dropout": {"rate": 0.3, "seed": 1},
    "dynamic_slice": {"starts": (0, 1), "sizes": (2, 2)},
    "dynamic_update_slice": {"update": floats(1, 2), "starts": (0, 1)},
    "einsum": {"equation": "ij,kj->ik"},
    "eye": {"num_rows": 2},
    "fill": {"value": 0.5},
    "frame": {"frame_length": 3, "pad_end": True},
    "fused_conv2d": {**CONVOLUTION, **FUSED},
    "fused_depthwise_conv2d": {"x": IMAGES, "filter": floats(2, 2, 2, 1), **FUSED},
    "fused_matmul": {"a": MATRIX - 1, "b": floats(3, 2), "activation": "leakyrelu"},
    "grayscale_to_rgb": {"image": floats(2, 2, 1)},
    "grid_sample": {"grid": floats(1, 2, 2, 2) - np.float32(0.47)},
    "group_norm": {"x": floats(2, 2, 3), "groups": 1, **SCALED},
    "leaky_relu": {"x": MATRIX - 0.5},
    "linspace": {"start": 0.5, "stop": 2.0, "num": 3},
    "meshgrid": {"vectors": (floats(2), floats(3))},
    "multinomial": {"num_samples": 2, "seed": 1},
    "from_pixels": {"pixels": np.arange(12, dtype=np.uint8).reshape(2, 2, 3)},
    "one_hot": {"depth": 3, "dtype": "float32"},
    "outer_product": {"a": floats(2), "b": floats(3)},
    "pool": {"x": IMAGES, "window_shape": 2, "pooling_type": "avg"},
    "prelu": {"x": MATRIX - 0.5, "alpha": floats(3)},
    "ragged_gather": {"params_nested_splits": [np.array([0, 1, 2])], "params_dense_values": MATRIX},
    "ragged_range": {"starts": floats(2), "limits": floats(2) + 1.5, "deltas": 1.0},
    "ragged_tensor_to_tensor": {
        "shape": (2, 2),
        "values": floats(3),
        "default_value": 0.5,
        "row_partition_tensors": [np.array([0, 1, 3])],
        "row_partition_types": ["ROW_SPLITS"],
    },
    "random_uniform_int": {"minval": 0, "maxval": 5, "seed": 1},
    "range": {"start": 0.5, "stop": 3.2},
    "rgb_to_grayscale": {"image": floats(2, 2, 3)},
    "rms_norm": {"scale": floats(3)},
    "rotate_with_offset": {"radians": 0.7},
    "scalar": {"value": 0.5},
    "scatter_nd": {"indices": ((1,), (0,)), "updates": MATRIX},
    "separable_conv2d": {
        "x": IMAGES,
        "depthwise_filter": floats(2, 2, 2, 1),
        "pointwise_filter": floats(1, 1, 2, 2),
    },
    "slice": {"begin": (0, 1)},
    "space_to_batch_nd": {"block_shape": (2,), "paddings": ((0, 1),)},
    "space_to_depth": {"x": floats(1, 2, 2, 1), "block_size": 2},
    "sparse_fill_empty_rows": {
        "indices": ((0, 0), (2, 1)),
        "values": floats(2),
        "dense_shape": (3, 2),
        "default_value": 0.5,
    },
    "sparse_reshape": {"input_indices": ((0, 1),), "input_shape": (2, 3), "new_shape": (6,)},
    "sparse_softmax_cross_entropy": {"labels": (2, 0), "weights": floats(2)},
    "sparse_to_dense": {
        "sparse_indices": (0, 2),
        "sparse_values": floats(2),
        "output_shape": (4,),
        "default_value": 0.5,
    },
    "split": {"num_or_size_splits": 2},
    "split_seed": {"seed": 1},
    "static_regex_replace": {"x": ["ab"], "pattern": "a", "rewrite": "b"},
    "step": {"x": MATRIX - 0.5},
    "strided_slice": {"begin": (0, 1), "end": (2, 3)},
    "string_n_grams": {
        "data": ["a", "b"],
        "data_splits": (0, 2),
        "separator": " ",
        "n_gram_widths": (2,),
    },
    "string_split": {"x": ["a b"], "delimiter": " "},
    "string_to_hash_bucket_fast": {"x": ["a"], "num_buckets": 3},
    "quantize_weights": {"w": MATRIX},
    "tensor_scatter_update": {"tensor": MATRIX, "indices": ((1,),), "updates": floats(1, 3)},
    "tile": {"reps": (1, 2)},
    "transform": {"transforms": floats(1, 8) / 2, "interpolation": "bilinear"},
    "unsorted_segment_sum": {"num_segments": 2},
}


def example_of(op):
    """Return a value for every parameter of `op`, by name."""
    given, arguments = BY_OP.get(op.__name__, {}), {}
    for name, parameter in inspect.signature(op).parameters.items():
        if name in given:
            arguments[name] = given[name]
        elif parameter.default is not parameter.empty:
            arguments[name] = parameter.default
        else:
            assert name in BY_NAME, f"give {op.__name__} a value for {name} in {__file__}"
            arguments[name] = BY_NAME[name]
    return arguments


def call(op, arguments):
    bound = inspect.BoundArguments(inspect.signature(op), arguments)
    return op(*bound.args, **bound.kwargs)
