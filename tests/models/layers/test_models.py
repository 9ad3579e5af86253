"""Layers models that real TF.js builds and saves: same answers, same gradients, and back again."""

import pickle

import numpy as np
import pytest

import glbackend as gb

TOKENS = np.array([[3, 0, 5, 1, 0], [0, 2, 2, 6, 4]], np.float32)
GAPPY = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32) * (TOKENS > 0)[..., None]
FIRST = "dataFormat: 'channelsFirst'"
SEQUENCES = "returnSequences: true"
EMBED = "L.embedding({inputDim: 7, outputDim: 3, maskZero: true})"
ACTIVATIONS = [
    *("elu", "selu", "relu", "relu6", "linear", "sigmoid", "hardSigmoid", "softplus", "softsign"),
    *("tanh", "softmax", "logSoftmax", "gelu", "gelu_new", "mish", "swish"),
]


def branches(shape, *layers):
    """One model with an output for each layer, to keep the number of models down."""
    return f"graph([{shape}], x => [{', '.join(layers)}].flatMap(layer => layer.apply(x)))"


# A model as a JavaScript expression, alone or with its inputs.
MODELS = {
    "dense": "chain([3, 5], L.dense({units: 6, activation: 'tanh'}), L.dropout({rate: 0.5}),"
    " L.flatten(), L.dense({units: 3, useBias: false}))",
    "activations": (
        branches([9], *(f"L.activation({{activation: '{name}'}})" for name in ACTIVATIONS)),
        np.linspace(-8, 8, 18, dtype=np.float32).reshape(2, 9),
    ),
    "activation_layers": branches(
        [3, 5],
        "L.reLU(), L.reLU({maxValue: 0.7}), L.leakyReLU({alpha: 0.1}), L.prelu(), L.elu()",
        "L.prelu({sharedAxes: [1]}), L.thresholdedReLU({theta: 0.4}), L.softmax({axis: -1})",
        "L.softmax({axis: [1, 2]})",
    ),
    "shapes": "chain([6], L.repeatVector({n: 2}), L.reshape({targetShape: [3, 2, 2]}),"
    f" L.permute({{dims: [3, 1, 2]}}), L.flatten({{{FIRST}}}),"
    f" L.reshape({{targetShape: [-1, 4]}}))",
    "noise_is_off": "chain([3, 2], L.gaussianNoise({stddev: 1}), L.gaussianDropout({rate: 0.5}),"
    " L.alphaDropout({rate: 0.5}), L.spatialDropout1d({rate: 0.5}))",
    "conv1d": "chain([11, 3], L.conv1d({filters: 5, kernelSize: 3, dilationRate: 2}),"
    " L.conv1d({filters: 2, kernelSize: 2, strides: 2, padding: 'same', activation: 'elu'}))",
    "conv2d": "chain([null, null, 3], L.conv2d({filters: 4, kernelSize: [2, 3], padding: 'same'}),"
    " L.depthwiseConv2d({kernelSize: 2, depthMultiplier: 2, activation: 'relu'}),"
    " L.separableConv2d({filters: 3, kernelSize: 3, strides: 2, padding: 'same'}))",
    "conv3d": "chain([3, 4, 5, 2],"
    " L.conv3d({filters: 3, kernelSize: [2, 2, 3], strides: [1, 1, 2]}),"
    " L.conv3dTranspose({filters: 2, kernelSize: 2, strides: [2, 2, 2]}))",
    "transposed": branches(
        [3, 4, 2],
        "L.conv2dTranspose({filters: 3, kernelSize: 3, strides: 2, padding: 'same'})",
        "L.conv2dTranspose({filters: 3, kernelSize: [3, 1], strides: 2, activation: 'tanh'})",
    ),
    "padding_into_convolutions": "graph([[5, 6, 2]], x => {"
    " const y = L.zeroPadding2d({padding: [[0, 1], [2, 1]]}).apply(x);"
    " return [y, L.conv2d({filters: 3, kernelSize: 3, strides: 2}).apply(y),"
    " L.conv2d({filters: 3, kernelSize: 3, padding: 'same'}).apply(y),"
    " L.conv2dTranspose({filters: 1, kernelSize: 2}).apply(y),"
    " L.depthwiseConv2d({kernelSize: 3}).apply(y), L.maxPooling2d({poolSize: 2}).apply(y)] })",
    "channels_first": f"chain([2, 7, 6], L.zeroPadding2d({{padding: 1, {FIRST}}}),"
    f" L.conv2d({{filters: 3, kernelSize: 3, {FIRST}}}),"
    f" L.depthwiseConv2d({{kernelSize: 2, {FIRST}}}), L.maxPooling2d({{poolSize: 2, {FIRST}}}),"
    f" L.upSampling2d({{size: [2, 3], {FIRST}}}), L.cropping2D({{cropping: 1, {FIRST}}}),"
    f" L.conv2dTranspose({{filters: 2, kernelSize: 2, {FIRST}}}),"
    f" L.globalAveragePooling2d({{{FIRST}}}))",
    "pooling1d": branches(
        [7, 3],
        "L.maxPooling1d({poolSize: 3, strides: 2}), L.averagePooling1d({padding: 'same'})",
        "L.globalAveragePooling1d(), L.globalMaxPooling1d()",
    ),
    "pooling2d": branches(
        [5, 7, 3],
        "L.maxPooling2d({poolSize: [2, 3], padding: 'same'}), L.globalMaxPooling2d({})",
        "L.averagePooling2d({poolSize: 3, strides: 2, padding: 'same'})",
    ),
    "pooling3d": branches(
        [3, 4, 5, 2], "L.maxPooling3d({poolSize: 2})", "L.averagePooling3d({poolSize: [1, 2, 3]})"
    ),
    "resizing": branches(
        [6, 5, 3],
        "L.upSampling2d({size: [2, 3], interpolation: 'bilinear'}), L.upSampling2d({})",
        "L.cropping2D({cropping: [[1, 2], [0, 1]]}), L.rescaling({scale: 0.5, offset: -1})",
    ),
    # TF.js lets these layers overwrite the shape before them, so they cannot come first.
    "center_crop": "chain([5, 3, 2], L.zeroPadding2d({}), L.centerCrop({height: 2, width: 4}))",
    **{
        mode: (
            f"chain([{size}], L.reshape({{targetShape: [{size}]}}),"
            f" L.categoryEncoding({{numTokens: 7, outputMode: '{mode}'}}))",
            TOKENS[:, :size],
        )
        for mode, size in [("count", 5), ("multiHot", 5), ("oneHot", 1)]
    },
    "normalization": branches(
        [4, 5],
        "L.batchNormalization(), L.batchNormalization({scale: false, center: false})",
        "L.layerNormalization(), L.layerNormalization({axis: [1, 2], scale: false, epsilon: 0.1})",
    ),
    "merges": "graph([[3, 4], [3, 4], [4]], (a, b, c) => [L.concatenate({axis: 1}).apply([a, b]),"
    " ...['add', 'multiply', 'average', 'maximum', 'minimum'].map(n => L[n]().apply([a, b, c]))])",
    "dot": "graph([[3, 4], [5, 4], [4], [4]], (a, b, c, d) => [L.dot({axes: -1}).apply([a, b]),"
    " L.dot({axes: 1, normalize: true}).apply([c, d]), L.dot({axes: [2, 1]}).apply([a, c]),"
    " L.dot({axes: 1}).apply([a, a])])",
    "simple_rnn": f"chain([null, 3], L.simpleRNN({{units: 4, {SEQUENCES}, goBackwards: true}}),"
    " L.simpleRNN({units: 2, activation: 'relu', useBias: false}))",
    "gru": f"chain([4, 3], L.gru({{units: 5, {SEQUENCES}, dropout: 0.5}}),"
    " L.gru({units: 2, recurrentActivation: 'sigmoid'}))",
    "lstm": branches([4, 3], f"L.lstm({{units: 5, {SEQUENCES}, returnState: true}})"),
    "cells": branches(
        [4, 3],
        "L.rnn({cell: L.gruCell({units: 2})})",
        "L.rnn({cell: [L.lstmCell({units: 4}), L.simpleRNNCell({units: 3})], returnState: true})",
    ),
    "initial_states": "graph([[4, 3], [2, 3]], (a, b) => {"
    " const [, ...initialState] = L.lstm({units: 4, returnState: true}).apply(a);"
    f" return L.lstm({{units: 4, {SEQUENCES}}}).apply(b, {{initialState}}) }})",
    "bidirectional": branches(
        [4, 3],
        f"L.bidirectional({{layer: L.lstm({{units: 2, {SEQUENCES}}})}})",
        "L.bidirectional({layer: L.gru({units: 2, returnState: true}), mergeMode: 'sum'})",
        *(
            f"L.bidirectional({{layer: L.simpleRNN({{units: 2, {SEQUENCES}}}), mergeMode: {mode}}})"
            for mode in ("'mul'", "'ave'", "null")
        ),
    ),
    "embedding_mask": (
        f"chain([5], {EMBED}, L.dense({{units: 3}}),"
        f" L.bidirectional({{layer: L.gru({{units: 2, {SEQUENCES}}})}}), L.lstm({{units: 3}}))",
        TOKENS,
    ),
    "masking": (f"chain([5, 3], L.masking(), L.lstm({{units: 2, {SEQUENCES}}}))", GAPPY),
    "mask_into_nested_model": (f"chain([5], {EMBED}, chain([5, 3], L.gru({{units: 2}})))", TOKENS),
    "conv_lstm": branches(
        [3, 5, 4, 2],
        "L.convLstm2d({filters: 3, kernelSize: 2, strides: 2, returnState: true})",
        f"L.convLstm2d({{filters: 2, kernelSize: 3, padding: 'same', {SEQUENCES}}})",
    ),
    "time_distributed": "chain([3, 4, 4, 2],"
    " L.timeDistributed({layer: L.conv2d({filters: 2, kernelSize: 2})}),"
    " L.timeDistributed({layer: chain([3, 3, 2], L.flatten(), L.dense({units: 4}))}))",
    "teachable_machine": "tf.sequential({layers: ["
    " tf.sequential({layers: [graph([[6, 6, 3]],"
    " x => L.conv2d({filters: 4, kernelSize: 3}).apply(x)),"
    " L.globalAveragePooling2d({})]}),"
    " chain([4], L.dense({units: 5, activation: 'relu'}),"
    " L.dense({units: 2, activation: 'softmax'}))]})",
    "shared": "graph([[4], [4]], (a, b) => { const dense = L.dense({units: 4});"
    " const inner = graph([[4]],"
    " x => [L.dense({units: 4}).apply(x), L.dense({units: 4}).apply(x)]);"
    " const [p, q] = inner.apply(dense.apply(dense.apply(a))),"
    " [r, s] = inner.apply(dense.apply(b));"
    " return [L.concatenate().apply([p, s, q]), r] })",
}
WITH_GRADIENTS = ["dense", "gru", "lstm", "bidirectional", "embedding_mask", "shared"]
# TF.js writes gelu_new, but cannot read it.
NOT_READ_BY_TFJS = ["activations"]

BUILD = """
const { chain, graph, randomize, inputsFor } = require('./build.js');
const results = {};
for (const [name, [source, given]] of Object.entries(input.models)) {
  console.error(`building ${name}`);
  const model = new Function('tf', 'L', 'chain', 'graph', `return ${source}`)(
    tf, tf.layers, chain, graph);
  randomize(model);
  const inputs = given ? [given] : inputsFor(model);
  const run = () => [model.apply(inputs)].flat();
  results[name] = { inputs, outputs: run(), inputNames: model.inputNames, gradients: {} };
  await disk.save(model, `${input.folder}/${name}`);
  if (!input.withGradients.includes(name)) continue;
  const loss = () => tf.addN(run().map((y) => y.square().sum()));
  const { grads } = tf.variableGrads(loss, model.trainableWeights.map((w) => w.val));
  for (const w of model.trainableWeights) results[name].gradients[w.originalName] = grads[w.name];
}
return results;
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layers")


@pytest.fixture(scope="module")
def reference(tfjs, folder):
    models = {name: [case] if isinstance(case, str) else case for name, case in MODELS.items()}
    return tfjs(BUILD, {"models": models, "folder": folder, "withGradients": WITH_GRADIENTS})


def named_inputs(model, case):
    return {spec.name: x for spec, x in zip(model.inputs, case["inputs"], strict=True)}


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(np.asarray(got), wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", MODELS)
def test_predicts_what_tfjs_does(name, reference, folder):
    model, case = gb.load_model(folder / name), reference[name]
    assert [spec.name for spec in model.inputs] == case["inputNames"]
    assert_same(model.predict(named_inputs(model, case)).values(), case["outputs"])


@pytest.mark.parametrize("name", WITH_GRADIENTS)
def test_gradients_are_those_of_tfjs(name, reference, folder):
    model, case = gb.load_model(folder / name), reference[name]

    def loss(weights):
        return sum((y * y).sum() for y in model.apply(weights, named_inputs(model, case)).values())

    gradients = gb.grad(loss)(model.trainable_weights)
    assert gradients.keys() == case["gradients"].keys()
    assert_same([gradients[key] for key in case["gradients"]], case["gradients"].values())


def test_tfjs_loads_what_is_saved(tfjs, reference, folder, tmp_path):
    cases, expected = {}, {}
    for name in MODELS.keys() - NOT_READ_BY_TFJS:
        model = gb.load_model(folder / name)
        model.weights = {key: 0.9 * value.numpy() for key, value in model.weights.items()}
        model.save(tmp_path / name)
        cases[name] = reference[name]["inputs"]
        expected[name] = model.apply({}, named_inputs(model, reference[name])).values()
    script = """
        const results = {};
        for (const [name, inputs] of Object.entries(input.cases)) {
          results[name] = [(await disk.load(`${input.folder}/${name}`)).apply(inputs)].flat();
        }
        return results;
    """
    for name, outputs in tfjs(script, {"cases": cases, "folder": tmp_path}).items():
        assert_same(expected[name], outputs)


def test_models_pickle(reference, folder):
    model = pickle.loads(pickle.dumps(gb.load_model(folder / "shared")))
    case = reference["shared"]
    assert_same(model.predict(case["inputs"]).values(), case["outputs"])


def test_stateful_layers_carry_on_until_reset(tfjs, tmp_path):
    script = """
        const lstm = tf.layers.lstm({units: 3, stateful: true, batchInputShape: [2, 5, 3]});
        const model = tf.sequential({layers: [lstm]});
        await disk.save(model, input.folder);
        return [model.predict(input.x), model.predict(input.x)];
    """
    first, second = tfjs(script, {"folder": tmp_path, "x": GAPPY})
    model = gb.load_model(tmp_path)
    assert_same([model.predict(GAPPY), model.predict(GAPPY)], [first, second])
    model.reset_states()
    assert_same([model.predict(GAPPY)], [first])
