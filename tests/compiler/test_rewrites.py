"""Each rewrite alone, on a recorded graph. Other tests check that the results stay right."""

import numpy as np
import pytest
from passes import checked_passes, forced_profile

import glbackend as gb
from glbackend.common.dtypes import FLOAT32
from glbackend.common.packing import PackedArray
from glbackend.common.views import transposed_view
from glbackend.compiler.graph import Graph
from glbackend.compiler.recorder import Recorder
from glbackend.compiler.rewrites import EXACT_REWRITES, GENERAL_REWRITES
from glbackend.compiler.rewrites.cleanup import drop_unused, share_repeats
from glbackend.compiler.rewrites.constants import compute_constants, fold_constants, inline_scalars
from glbackend.compiler.rewrites.epilogue_order import order_epilogues
from glbackend.compiler.rewrites.epilogues import fuse_epilogues
from glbackend.compiler.rewrites.lowering import choose_routes, lower_operations, lower_updates
from glbackend.compiler.rewrites.maps import fuse_chains, fuse_maps, fuse_maps_in_place
from glbackend.compiler.rewrites.moves import compose_moves, sink_moves
from glbackend.compiler.rewrites.packing import keep_weights_packed
from glbackend.compiler.rewrites.reading import fold_moves, gather_operands
from glbackend.compiler.rewrites.storage import arrange_results, store_halves
from glbackend.compiler.rewrites.variants import outline_of
from glbackend.compiler.rewrites.winograd import use_winograd
from glbackend.device.families import LLVMPIPE
from glbackend.engine.packed import PackedWeight


def ones(*shape):
    return gb.tensor(np.ones(shape))


def recorded(function, *shapes, donated=(), precision="float32", profile=None):
    """The function's graph, before any rewrite."""
    recorder = Recorder(profile or gb.backend().device_profile)
    given = [recorder.blank(shape, FLOAT32) for shape in shapes]
    block = recorder.block(given, gb.tree_leaves(recorder.follow(function, *given)))
    parts = block.arguments, tuple(block.nodes), block.results
    writable = frozenset(block.arguments[place] for place in donated)
    return Graph(gb.backend(), recorder.device_profile, *parts, writable, precision)


def lowered(function, *shapes, **settings):
    """A graph of maps and programs, which is what the later rewrites take."""
    return after(fold_moves, lower_operations(recorded(function, *shapes, **settings)))


def after(rewrite, graph):
    new = rewrite(drop_unused(graph))
    assert drop_unused(new).nodes == new.nodes
    return new


def labels(graph):
    return [node.label for node in graph.nodes]


def kinds(graph):
    return [
        "Move" if node.move else "Map" if node.is_map else type(node.work).__name__
        for node in graph.nodes
    ]


def test_every_rewrite_has_a_test():
    for rewrite in GENERAL_REWRITES + EXACT_REWRITES:
        assert any(name.startswith(f"test_{rewrite.__name__}_") for name in globals()), rewrite


def test_keep_weights_packed_unpacks_in_a_product_of_few_rows_and_before_one_of_many():
    codes = PackedWeight(gb.backend(), PackedArray(np.ones((64, 64), np.int8), 8)).tensor()
    for rows, passes in [(1, ["BatchMatMul"]), (512, ["Unpack", "BatchMatMul"])]:
        graph = lowered(lambda x: x @ (codes * 0.5), (rows, 64))
        graph = fold_constants(after(keep_weights_packed, graph))
        assert list(dict.fromkeys(labels(graph))) == passes
        assert max(value.size for value in graph.constants) == 64 * 64 // 4


def test_drop_unused_keeps_what_results_need():
    graph = recorded(lambda x: [gb.sin(gb.cos(x)), gb.tanh(gb.exp(x))][1], (4,))
    assert labels(drop_unused(graph)) == ["Exp", "Tanh"]


def test_share_repeats_follows_chains_and_tells_numbers_apart():
    graph = share_repeats(recorded(lambda x: [gb.exp(x) * n for n in (2.0, 2.0, 0.0, -0.0)], (4,)))
    assert labels(graph) == ["Exp", "Multiply", "Multiply", "Multiply"]
    assert graph.results[0] is graph.results[1]


def test_share_repeats_lets_only_a_few_large_values_wait():
    def twice(x):
        return [gb.exp(x + x.T * float(n % 20)) for n in range(40)]

    def count(side):
        return labels(after(share_repeats, recorded(twice, (side, side)))).count("Exp")

    assert count(4) == 20 and count(400) > 30


def test_compose_moves_makes_one_view():
    graph = after(compose_moves, recorded(lambda x: x.T[::-1][::-1], (3, 5)))
    assert [node.move.view for node in graph.nodes] == [transposed_view((3, 5), (1, 0))]


def test_compose_moves_removes_those_that_cancel():
    graph = after(compose_moves, recorded(lambda x: x.T.T, (3, 5)))
    assert not graph.nodes and graph.results == graph.arguments


@pytest.mark.parametrize(("fill", "moves"), [(1.0, 1), (2.0, 2)])
def test_compose_moves_joins_only_equal_paddings(fill, moves):
    graph = recorded(lambda x: gb.pad(gb.pad(x, [[1, 1]], 1.0), [[2, 0]], fill), (5,))
    assert kinds(after(compose_moves, graph)) == ["Move"] * moves


def test_sink_moves_cancels_transposes_around_a_map():
    graph = after(sink_moves, recorded(lambda x: gb.exp(x.T).T, (3, 5)))
    assert kinds(graph) == ["Map"]


def test_sink_moves_reduces_the_matching_axis_of_the_source():
    graph = after(sink_moves, recorded(lambda x: gb.sum(x.transpose(2, 1, 0), 0), (3, 5, 7)))
    assert kinds(graph) == ["ReduceProgram", "Move"]
    reduction, move = graph.nodes[0].work, graph.nodes[1].move
    assert reduction.extents == (15, 7) and not reduction.reduces_first
    assert move.view == transposed_view((3, 5), (1, 0))


def test_sink_moves_turns_a_transpose_into_a_product_s_flag():
    (node,) = after(sink_moves, recorded(lambda a, b: a @ b.T, (8, 12), (16, 12))).nodes
    assert (node.work.transpose_a, node.work.transpose_b) == (False, True)


def test_sink_moves_gives_only_zeros_to_a_convolution_as_padding():
    def convolved(fill):
        def function(x, filters):
            return gb.conv2d(gb.pad(x, [[0, 0], [2, 0], [1, 3], [0, 0]], fill), filters)

        return after(sink_moves, recorded(function, (2, 5, 6, 4), (3, 3, 4, 4)))

    (node,) = convolved(0.0).nodes
    geometry = node.work.geometry
    assert (geometry.input_size, geometry.pad_before) == ((5, 6), (2, 1))
    assert geometry.output_size == (5, 8)
    assert kinds(convolved(1.0)) == ["Move", "Conv2DProgram"]


def test_lower_operations_makes_outlines_whose_passes_are_chosen_later():
    graph = recorded(lambda x: gb.sum(x.T), (90, 100))
    new = lower_operations(graph)
    assert kinds(new) == ["Move", "Description"] and new.nodes[1].description.name == "Reduction"
    new = choose_routes(new)
    assert kinds(new)[0] == "Move" and len(new.nodes) > 2
    assert all(node.is_program for node in new.nodes[1:])
    assert new.nodes[-1].output is graph.results[0]


@pytest.mark.parametrize(("depth", "is_split"), [(8, False), (20_000, True)])
def test_choose_routes_leaves_the_epilogue_on_the_last_pass(depth, is_split):
    graph = after(
        fuse_epilogues, lowered(lambda a, b: gb.sum(gb.relu(a @ b)), (16, depth), (depth, 8))
    )
    (outline,) = [node for node in graph.nodes if node.description.epilogue]
    new = after(choose_routes, graph)
    (last,) = [node for node in new.nodes if node.description.epilogue]
    assert new.nodes[0].description.matrix and last.output is outline.output
    assert (last is not new.nodes[0]) == is_split


def test_order_epilogues_spells_a_sum_alike_whichever_side_the_product_is_on():
    def outlines(function):
        graph = fuse_epilogues(lowered(function, (8, 8), (8, 8)))
        return [
            outline_of(g.nodes[-1].description.epilogue) for g in (graph, order_epilogues(graph))
        ]

    left, right = outlines(lambda a, b: a @ b + a), outlines(lambda a, b: a + a @ b)
    assert left[0] != right[0] and left[1] == right[1]


def test_fold_moves_lets_a_map_read_through_them():
    graph = after(fold_moves, recorded(lambda x: x[1:] - x[:-1], (9,)))
    assert kinds(graph) == ["Map"]
    assert [value for value, _ in graph.nodes[0].inputs] == list(graph.arguments)


def test_fold_constants_leaves_recipes_that_captures_share():
    w = ones(4, 4)
    graphs = [fold_constants(recorded(lambda x: x + gb.exp(w), (n, 1, 4))) for n in (2, 3)]
    assert [labels(graph) for graph in graphs] == [["Add"]] * 2
    (first,), (second,) = (graph.constants.values() for graph in graphs)
    assert first is second and first.buffer is None


def test_fold_constants_leaves_a_large_spread_to_be_computed():
    row = ones(100)
    graph = fold_constants(recorded(lambda x: x + row[:, None] * row, (100, 100)))
    assert labels(graph) == ["Multiply", "Add"]


def test_compute_constants_follows_recipes():
    w = ones(4)
    graph = compute_constants(fold_constants(recorded(lambda x: x + (w + w), (4,))))
    (storage,) = graph.constants.values()
    assert storage.buffer and gb.backend().download(storage, (4,), w.dtype).tolist() == [2] * 4


def test_inline_scalars_takes_only_single_elements():
    one, two = ones(1, 1), ones(2)
    graph = inline_scalars(recorded(lambda x: x * one + two, (2,)))
    assert [value.is_inline for value in graph.constants] == [True, False]


def test_fuse_chains_leaves_moves_and_constants_apart():
    w = ones(4)
    graph = recorded(lambda x: gb.cos(gb.tanh(gb.exp(x[::-1]) * gb.sin(w))), (4,))
    assert labels(after(fuse_chains, graph))[1:] == ["Sin", "Exp+Multiply+Tanh+Cos"]


def test_fuse_maps_in_place_stops_at_a_view():
    graph = lowered(lambda x: gb.sin(gb.cos(gb.tanh(gb.exp(x))[::-1])), (9,))
    first, _ = labels(after(fuse_maps_in_place, graph))
    assert first == "Exp+Tanh"


def test_fuse_maps_passes_views_and_enters_reductions():
    graph = lowered(lambda x: gb.sum(gb.cos(gb.exp(x)[::-1])), (9,))
    (node,) = after(fuse_maps, graph).nodes
    assert node.is_program and {"Exp", "Cos", "Sum"} <= set(node.kernels)


def test_fuse_maps_stores_what_is_broadcast():
    graph = lowered(lambda x, row: x + gb.exp(row), (9, 4), (4,))
    assert labels(after(fuse_maps, graph)) == ["Exp", "Add"]


@pytest.mark.parametrize(
    ("finish", "passes"),
    [(gb.exp, 1), (lambda y: (gb.exp(y), y), 2), (lambda y: gb.exp(y[::-1]), 2)],
)
def test_fuse_epilogues_takes_a_program_s_only_reader_if_it_reads_in_place(finish, passes):
    graph = lowered(lambda x: finish(gb.sum(x, 1)), (6, 8))
    assert len(after(fuse_epilogues, graph).nodes) == passes


@pytest.mark.parametrize("dispatch", ["compute"], indirect=True)
def test_gather_operands_lets_a_product_pad_as_it_reads(dispatch):
    graph = choose_routes(lowered(gb.conv2d, (1, 9, 9, 3), (3, 3, 3, 4)))
    new = after(gather_operands, graph)
    assert graph.arguments[0] not in dict(graph.nodes[-1].inputs)
    assert graph.arguments[0] in dict(new.nodes[-1].inputs)


@pytest.mark.parametrize(
    ("donated", "later", "in_place"),
    [([0], lambda x: None, True), ([], lambda x: None, False), ([0], gb.exp, False)],
)
def test_lower_updates_overwrites_only_what_is_donated_and_dead(donated, later, in_place):
    def function(x, row):
        return gb.dynamic_update_slice(x, row, [1, 0]), later(x)

    graph = lower_updates(recorded(function, (5, 4), (1, 4), donated=donated))
    overwritten = [node.overwrites for node in graph.nodes if node.overwrites]
    assert "SliceUpdateProgram" not in kinds(graph)
    assert overwritten == [graph.arguments[0]] * in_place


@pytest.mark.parametrize("dispatch", ["fragment"], indirect=True)
def test_arrange_results_copies_what_is_left_in_blocks(dispatch):
    graph = choose_routes(lowered(gb.matmul, (64, 64), (64, 64)))
    new = arrange_results(graph)
    assert graph.output_of(graph.nodes[-1])[1] and new.nodes[:-1] == graph.nodes
    assert new.results == (new.nodes[-1].output,) and not new.output_of(new.nodes[-1])[1]


@pytest.mark.parametrize("precision", ["float16", "float32"])
def test_store_halves_leaves_arguments_results_and_vectors(precision):
    w, bias = ones(3, 4), ones(4)
    graph = store_halves(recorded(lambda x: x * w + bias, (3, 4), precision=precision))
    is_half = precision == "float16"
    assert [value.is_half for value in graph.constants] == [is_half, False]
    assert [node.output.is_half for node in graph.nodes] == [is_half, False]
    assert not graph.nodes[0].inputs[0].value.is_half


def test_unify_epilogues_gives_layers_that_differ_in_a_relu_one_form(rng):
    x, w = (rng.standard_normal(shape, np.float32) * 3 for shape in ((16, 8), (8, 8)))
    x[0, 0], x[1, 0], x[2, 0] = np.nan, np.inf, -np.inf

    def layers(x):
        return gb.relu(x @ w + w[0]), gb.relu6(w[1] + x @ -w), x @ w.T.copy() + w[2]

    with forced_profile(LLVMPIPE, "auto"):
        assert checked_passes(layers, x) == 3
        assert epilogue_forms(layers, x) == 1


def epilogue_forms(function, *arguments):
    return len({outline_of(node.work.epilogue) for node in gb.trace(function, *arguments).nodes})


def test_unify_epilogues_fills_in_steps_that_change_no_bit(rng):
    x, skip, w = (rng.standard_normal(shape, np.float32) for shape in ((16, 8), (16, 8), (8, 8)))
    x[0, 0], x[1, 0], x[2, 0], x[3] = np.nan, np.inf, -np.inf, 0
    scale = -abs(w[3])  # which makes the row of zeros negative

    def layers(x, skip):
        return (
            x @ w,
            x @ (2 * w) * scale,
            gb.relu(x @ (3 * w) * scale + w[0] + skip),
            gb.prelu(x @ (4 * w) + w[1], w[2]),
        )

    with forced_profile(LLVMPIPE, "auto"):
        assert epilogue_forms(layers, x, skip) == 1
        for got, expected in zip(gb.jit(layers)(x, skip), layers(gb.tensor(x), skip), strict=True):
            np.testing.assert_array_equal(got, expected)
            numbers = ~np.isnan(expected.numpy())
            assert (np.signbit(got.numpy()) == np.signbit(expected.numpy()))[numbers].all()


@pytest.mark.parametrize(("rows", "forms"), [(16, 1), (400_000, 2)])
def test_unify_epilogues_adds_a_residual_only_where_that_is_cheap(rng, rows, forms):
    w = rng.standard_normal((8, 8), np.float32)
    with forced_profile(LLVMPIPE, "auto"):
        assert epilogue_forms(lambda x: (x @ w + w[0]) @ w + w[1] + x, gb.ones((rows, 8))) == forms


def test_unify_epilogues_leaves_costly_steps_to_their_own_layers(rng):
    w = rng.standard_normal((8, 8), np.float32)
    with forced_profile(LLVMPIPE, "auto"):
        assert epilogue_forms(lambda x: gb.tanh(gb.sigmoid(x @ w) @ w) @ w, gb.ones((16, 8))) == 3


@pytest.mark.parametrize(
    ("batch", "side", "channels", "kind"),
    [
        (1, 64, 128, "WinogradProgram"),
        (1, 16, 128, "Conv2DProgram"),  # too little work
        (1, 128, 64, "Conv2DProgram"),  # too few channels
        (1, 4, 1024, "Conv2DProgram"),  # too few pixels
        (16, 64, 128, "Conv2DProgram"),  # too much memory
    ],
)
def test_use_winograd_takes_large_layers_of_many_channels(batch, side, channels, kind):
    filters = gb.ones((3, 3, channels, channels))
    profile = LLVMPIPE

    def network(x):
        picture = gb.broadcast_to(x, (batch, side, side, channels))
        return gb.conv2d(gb.conv2d(picture, filters, pad="same"), filters, pad="same")

    graph = use_winograd(recorded(network, (), profile=profile))
    assert type(graph.nodes[-1].work).__name__ == kind
