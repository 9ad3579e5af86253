"""Small models for `make.py`. Each takes the Keras module, and returns a model and its inputs.

Most have many outputs, one for each thing they test. Those named `keras_file_*` are converted
from a .keras file, and the rest from an .h5 file.
"""

import numpy as np
import tensorflow as tf

CASES = []
rng = np.random.default_rng(0)
STEPS = rng.normal(size=(2, 5, 4)).astype(np.float32)
PICTURES = rng.normal(size=(2, 5, 6, 4)).astype(np.float32)
TOKENS = np.array([[3, 0, 5, 1, 0], [0, 2, 2, 6, 4]], np.int32)
OTHER_TOKENS = np.array([[1, 4, 0, 0, 0], [2, 0, 3, 0, 4]], np.int32)


def case(function):
    CASES.append(function)
    return function


def is_3(keras):
    return keras.__version__.startswith("3.")


def model_of(keras, function, *arrays, batch_size=None):
    inputs = [keras.Input(x.shape[1:], batch_size, dtype=x.dtype.name) for x in arrays]
    outputs = tf.nest.flatten(function(*inputs))
    return keras.Model(inputs if inputs[1:] else inputs[0], outputs), arrays


def embed(keras, ids, mask_zero=True):
    return keras.layers.Embedding(7, 4, mask_zero=mask_zero)(ids)


@case
def arithmetic(keras):
    def outputs(x):
        y = keras.layers.Dense(4)(x)
        row = np.array([1, 2, 3, 4], np.float32)
        return [
            *((x + 3) * 0.5, 1 - x, 2 / (x * x + 1), -(x**2), x - y, x * y + x, x * row, abs(x)),
            *(x[:, 0], x[..., 1:3], x[:, ::-2, None], x[:, -1, :] + y[:, 1]),
        ]

    return model_of(keras, outputs, STEPS)


@case
def functions(keras):
    def of_keras(x):
        ops = keras.ops
        return [
            ops.reshape(ops.transpose(x, (0, 2, 1)), (-1, 20)),
            ops.concatenate([x, ops.exp(x)], axis=1),
            ops.stack(ops.split(x, [1, 2, 3], axis=2), axis=1),
            ops.mean(x, axis=1, keepdims=True) + ops.expand_dims(ops.max(x, axis=1), 1),
            ops.matmul(x, ops.swapaxes(x, 1, 2)),
            ops.einsum("bik,bjk->bij", x, x),
            ops.where(x > 0, ops.clip(x, 0.2, 0.9), ops.cast(x < -1, "float32")),
            ops.softmax(ops.gelu(x), axis=1),
            ops.pad(ops.tile(x, (1, 1, 2)), ((0, 0), (1, 2), (0, 0))),
            ops.argmax(x, axis=-1),
            ops.take(x, [2, 0], axis=1),
            ops.cumsum(ops.moveaxis(ops.round(x * 3), 1, 2), axis=1) + ops.std(x),
            ops.dot(ops.repeat(ops.flip(x, 1), 2, axis=1), np.ones((4, 2), np.float32)),
            ops.image.resize(ops.one_hot(ops.top_k(x, 2)[1], 4), (3, 3)),
            ops.normalize(ops.unstack(x, axis=1)[2]) + ops.leaky_relu(ops.average(x, axis=1), 0.1),
        ]

    def of_tensorflow(x):
        return [
            tf.reshape(tf.transpose(x, (0, 2, 1)), (tf.shape(x)[0], tf.shape(x)[1] * 2, -1)),
            tf.concat([x, tf.exp(x)], axis=1),
            tf.stack(tf.split(x, 4, axis=2), axis=1),
            tf.reduce_mean(x, 1, keepdims=True) + tf.expand_dims(tf.reduce_max(x, axis=1), 1),
            tf.matmul(x, x, transpose_b=True),
            tf.where(x > 0, tf.clip_by_value(x, 0.2, 0.9), tf.cast(x < -1, tf.float32)),
            tf.nn.softmax(tf.nn.gelu(x), axis=1),
            tf.pad(tf.tile(x, (1, 1, 2)), ((0, 0), (1, 2), (0, 0))),
            tf.argmax(x, axis=-1),
            tf.gather(x, [2, 0], axis=1),
            tf.cumsum(tf.slice(tf.round(x * 3), (0, 1, 0), (-1, 2, 2)), axis=1) + tf.norm(x),
            tf.image.resize(tf.one_hot(tf.math.top_k(x, 2)[1], 4), (3, 3)),
            tf.repeat(tf.reverse(tf.unstack(x, axis=1)[2], [1]), 2, axis=1),
            tf.zeros((tf.shape(x)[0], 1)) + tf.cast(tf.range(tf.shape(x)[1]), tf.float32),
            tf.nn.l2_normalize(x, axis=-1) + tf.constant([1.0, 2.0, 3.0, 4.0]),
        ]

    return model_of(keras, of_keras if is_3(keras) else of_tensorflow, STEPS)


@case
def activations(keras):
    layers = keras.layers
    given = ["hard_sigmoid", "gelu", "swish", "mish", "exponential", tf.nn.softmax, tf.nn.relu6]
    given += [tf.nn.leaky_relu, layers.LeakyReLU(0.1), layers.ReLU(0.5)]
    return model_of(keras, lambda x: [layers.Dense(4, it)(x) for it in given], STEPS * 3)


@case
def pictures(keras):
    layers = keras.layers

    def outputs(x):
        return [
            layers.UpSampling2D((2, 3), interpolation="bilinear")(x),
            layers.UpSampling2D((2, 3))(x),
            layers.CenterCrop(2, 5)(x),
            layers.Resizing(3, 8, interpolation="nearest")(x),
            layers.Resizing(4, 3, crop_to_aspect_ratio=True)(x),
            layers.Conv2D(4, 2, groups=2)(x),
            layers.Conv2DTranspose(2, 3, strides=2, padding="same")(x),
            layers.SeparableConv2D(2, 2, depth_multiplier=2)(x),
            layers.AveragePooling2D(3, 2, "same")(x),
        ]

    return model_of(keras, outputs, PICTURES)


@case
def normalizations(keras):
    layers = keras.layers

    def outputs(x):
        adapted = layers.Normalization()
        adapted.adapt(PICTURES * 2 + 1)
        return [
            adapted(x),
            layers.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1], invert=True)(x),
            layers.Normalization(axis=None, mean=1.0, variance=4.0)(x),
            layers.LayerNormalization(axis=[1, 3])(x),
            layers.GroupNormalization(2)(x),
            layers.GroupNormalization(-1, axis=1, center=False)(x),
            layers.UnitNormalization(axis=[1, 2])(x),
            layers.EinsumDense("abcd,de->abce", (5, 6, 3), "relu", bias_axes="ce")(x),
        ]

    return model_of(keras, outputs, PICTURES)


@case
def keras_file_augmentations(keras):
    layers = keras.layers
    stack = [
        *(layers.RandomFlip(), layers.RandomRotation(0.1), layers.RandomZoom(0.2)),
        *(layers.RandomTranslation(0.1, 0.1), layers.RandomContrast(0.2)),
        *(layers.RandomBrightness(0.2), layers.Rescaling(0.5, 1)),
    ]
    return keras.Sequential([keras.Input(PICTURES.shape[1:]), *stack]), [PICTURES]


@case
def masked_recurrence(keras):
    layers = keras.layers

    def outputs(ids):
        x = embed(keras, ids)
        start = layers.Dense(2)(layers.Flatten()(embed(keras, ids, False)))
        cells = [layers.LSTMCell(2), layers.GRUCell(3)]
        return [
            layers.Bidirectional(layers.LSTM(2, return_sequences=True, return_state=True))(x),
            layers.Bidirectional(layers.GRU(2), "sum")(x),
            layers.GRU(2, return_sequences=True)(x, initial_state=start),
            layers.SimpleRNN(2, return_sequences=True, go_backwards=True)(x),
            layers.SimpleRNN(2, zero_output_for_mask=True, return_state=True)(x),
            layers.RNN(cells, return_state=True)(x),
            layers.SimpleRNN(2)(layers.GRU(2, return_sequences=True)(x, mask=ids > 2)),
        ]

    return model_of(keras, outputs, TOKENS)


@case
def for_tfjs(keras):
    """Only what TF.js has, in a form that it cannot read when Keras 3 writes it."""
    layers, state = keras.layers, keras.Input((2,))
    head = keras.Model([state], layers.Dense(2)(state))

    def outputs(ids):
        x = layers.LSTM(2)(layers.LSTM(2, return_sequences=True)(embed(keras, ids)))
        return x + head([x])

    return model_of(keras, outputs, TOKENS)


@case
def masks_through_layers(keras):
    layers = keras.layers

    def outputs(ids, steps):
        nested = keras.Sequential([layers.Dense(3), layers.Dropout(0.5)])
        chosen = [
            *(layers.Dense(3), layers.Activation("tanh"), layers.BatchNormalization(), nested),
            *(layers.LayerNormalization(), layers.Conv1D(2, 1), layers.MaxPooling1D(1)),
            *(layers.TimeDistributed(layers.Dense(2)), layers.GRU(2, return_sequences=True)),
            *(layers.Reshape((5, 4)), layers.Rescaling(2), layers.Normalization(-1, 1.0, 2.0)),
            *(layers.UnitNormalization(), layers.SpatialDropout1D(0.5), lambda x: x * 2),
            lambda x: x + x,
        ]
        given = [layer(embed(keras, ids)) for layer in chosen] + [layers.Masking(7.0)(steps)]
        return [layers.GlobalAveragePooling1D()(x) for x in given]

    return model_of(keras, outputs, TOKENS, np.where(TOKENS[..., None] > 0, STEPS, np.float32(7)))


@case
def masks_through_merges(keras):
    layers = keras.layers

    def outputs(ids, others):
        a, b, plain = embed(keras, ids), embed(keras, others), embed(keras, ids, False)
        kinds = [layers.Add, layers.Multiply, layers.Maximum, layers.Concatenate]
        merged = [kind()(pair) for kind in kinds for pair in ([a, b], [plain, a])]
        merged.append(layers.Concatenate(axis=1)([a, b]))
        return [merged, [layers.GlobalAveragePooling1D()(x) for x in merged]]

    # Keras 3.8 can join masks only if it knows the batch's size.
    return model_of(keras, outputs, TOKENS, OTHER_TOKENS, batch_size=2)


@case
def attention(keras):
    layers = keras.layers

    def outputs(x, allowed, pictures):
        other = layers.Dense(3)(x)
        heads = layers.MultiHeadAttention
        return [
            heads(2, 3)(x, x, use_causal_mask=True),
            heads(2, 3, 5, use_bias=False, output_shape=[2])(query=x, value=other, key=x),
            heads(2, 3)(x, other, attention_mask=allowed, return_attention_scores=True),
            heads(1, 2, attention_axes=(2,))(pictures, pictures),
            layers.Attention(use_scale=True)([x, other, x], use_causal_mask=True),
            layers.Attention(score_mode="concat")([x, x]),
            layers.AdditiveAttention()([x, x], return_attention_scores=True),
        ]

    allowed = (rng.uniform(size=(2, 5, 5)) > 0.5) | np.eye(5, dtype=bool)
    return model_of(keras, outputs, STEPS, allowed, PICTURES)


@case
def masked_attention(keras):
    layers = keras.layers

    def block(x, dropout):
        attended = layers.MultiHeadAttention(2, 3, dropout=dropout)(x, x)
        y = layers.LayerNormalization()(layers.Add()([x, attended]))
        return [y, *(layers.GlobalAveragePooling1D()(it) for it in (attended, y))]

    def outputs(ids, others):
        # Without a causal mask, Keras 3.8 fails on this layer's masks.
        pair = [embed(keras, ids), embed(keras, others)]
        crossed = layers.Attention()(pair, use_causal_mask=True)
        return [
            *(block(embed(keras, ids), dropout) for dropout in (0, 0.1)),
            layers.MultiHeadAttention(2, 3)(embed(keras, ids), embed(keras, others)),
            [crossed, layers.GlobalAveragePooling1D()(crossed)],
        ]

    return model_of(keras, outputs, TOKENS, OTHER_TOKENS)


def application_blocks(keras):
    """The layers that keras.applications defines for itself."""
    source = f"{keras.__name__}.src.applications"
    convnext = __import__(f"{source}.convnext", fromlist=["LayerScale"])
    inception = __import__(f"{source}.inception_resnet_v2", fromlist=["CustomScaleLayer"])

    def outputs(x):
        y = convnext.StochasticDepth(0.5)(convnext.LayerScale(1e-6, 4)(x))
        return inception.CustomScaleLayer(0.17)([x, convnext.LayerScale(1e-6, 4)(y)])

    return model_of(keras, outputs, PICTURES)


@case
def keras_file_transfer_learning(keras):
    """A frozen base behind augmentation and preprocessing, saved with its optimiser."""
    layers, picture = keras.layers, keras.Input(PICTURES.shape[1:])
    features = layers.Conv2D(3, 2)(layers.Normalization()(picture))
    base = keras.Model(picture, layers.BatchNormalization()(features))
    base.trainable = False

    def outputs(x):
        x = keras.applications.mobilenet_v2.preprocess_input(layers.RandomZoom(0.1)(x))
        return layers.Dense(2)(layers.GlobalAveragePooling2D()(base(x, training=False)))

    model, inputs = model_of(keras, outputs, PICTURES * 100)
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    return model, inputs


@case
def applications(keras):
    return application_blocks(keras)


@case
def keras_file_applications(keras):
    return application_blocks(keras)


@case
def keras_file_positions(keras):
    """Names that are other layers' positions, and every kind of layer that holds others."""
    layers = keras.layers

    def outputs(x):
        shared = layers.Dense(4, name="shared")
        h = keras.Input((5, 4))
        inner = keras.Model(h, layers.Dense(4, name="dense")(shared(h)))
        x = layers.Dense(4, name="dense_1")(x) + 1
        x = layers.Dense(4, name="dense")(x)
        x = keras.Sequential([layers.Dense(4, name="dense"), layers.PReLU()])(inner(x))
        x = layers.Conv1D(4, 1)(layers.BatchNormalization(scale=False)(shared(x)))
        x = layers.TimeDistributed(layers.Dense(4))(layers.Normalization()(x))
        x = layers.Bidirectional(layers.GRU(2, return_sequences=True))(x)
        x = layers.MultiHeadAttention(2, 2)(x, x)
        return layers.RNN([layers.SimpleRNNCell(4), layers.SimpleRNNCell(4)])(x)

    return model_of(keras, outputs, STEPS)


@case
def custom(keras):
    class Gate(keras.layers.Layer):
        def __init__(self, floor, **common):
            super().__init__(**common)
            self.floor = floor

        def build(self, shape):
            self.slope = self.add_weight(name="slope", shape=shape[-1:])

        def call(self, x, other, sign=1):
            return tf.maximum(x * self.slope, self.floor) + sign * other

        def get_config(self):
            return {**super().get_config(), "floor": self.floor}

    return model_of(keras, lambda x: Gate(0.1)(x, keras.layers.Dense(4)(x), sign=-1), STEPS)
