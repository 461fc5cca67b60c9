import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from clue_tf.layers import Centroids, ClusterAlign, KroneckerAggregate, StudentTSoftAssign
from clue_tf.layers.kernels import cpu, portable
from clue_tf.layers.transformer_block import TransformerBlock
from tests import equations
from tests.helpers import randomise

SCORES = ["dot", "general", "concat"]
rng = np.random.default_rng(0)
TOKENS = rng.normal(size=(2, 5, 6)).astype("float32")
CENTROIDS = rng.normal(size=(3, 6)).astype("float32")
IDS = np.array([[4, 2, 7, 0, 0], [3, 9, 1, 5, 6]])


def output(layer, inputs):
    layer(inputs)
    return randomise(layer)(inputs).numpy()


def each_token(function, *arrays):
    return [
        [function(*token) for token in zip(*text, strict=True)]
        for text in zip(*arrays, strict=True)
    ]


@pytest.mark.parametrize("score", SCORES)
def test_alignment_follows_equations_7_and_8(score):
    layer = ClusterAlign(score)
    found = output(layer, [TOKENS, CENTROIDS])
    weights = equations.values(layer)
    expected = each_token(lambda h: equations.alignment(h, CENTROIDS, score, weights), TOKENS)
    assert_allclose(found, expected, atol=1e-5)
    assert not np.allclose(found[0, 0], found[0, 1]), "the token must not cancel out"


def test_aggregation_follows_equations_9_and_10():
    layer, alignment = KroneckerAggregate(), rng.dirichlet(np.ones(3), (2, 5)).astype("float32")
    found = output(layer, [alignment, TOKENS])
    weights = equations.values(layer)
    assert layer.kernel.shape == (18, 6)
    assert_allclose(
        found,
        each_token(lambda a, h: equations.aggregate(a, h, *weights), alignment, TOKENS),
        atol=1e-5,
    )


@pytest.mark.parametrize("alpha", [1.0, 0.3, 5.0])
def test_soft_assignment_follows_equation_2(alpha):
    expected = each_token(lambda z: equations.soft_assignment(z, CENTROIDS, alpha), TOKENS)
    assert_allclose(StudentTSoftAssign(alpha)([TOKENS, CENTROIDS]), expected, atol=1e-6)
    assert_allclose(StudentTSoftAssign(alpha)([TOKENS[0], CENTROIDS]), expected[0], atol=1e-6)


def users_model(score="dot", dtype=None, clusters=3):
    ids = keras.Input((None,), dtype="int32")
    tokens = keras.layers.Embedding(10, 6, mask_zero=True, dtype=dtype)(ids)
    centroids = Centroids(clusters, dtype=dtype)(tokens)
    alignment = ClusterAlign(score, dtype=dtype)([tokens, centroids])
    refined = KroneckerAggregate(dtype=dtype)([alignment, tokens])
    assignment = StudentTSoftAssign(2.0, dtype=dtype)([refined, centroids])
    pooled = keras.layers.GlobalAveragePooling1D(dtype=dtype)(assignment)
    return randomise(keras.Model(ids, [alignment, refined, assignment, pooled]))


@pytest.mark.parametrize("score", SCORES)
def test_a_mask_passes_through_every_layer(score):
    model = users_model(score)
    *per_token, pooled = model(IDS)
    *alone, pooled_alone = model(IDS[:1, :3])
    assert_allclose(pooled[0], pooled_alone[0], atol=1e-6)
    for padded, unpadded in zip(per_token, alone, strict=True):
        assert_allclose(padded[0, :3], unpadded[0], atol=1e-6)
        assert not padded.numpy()[0, 3:].any()


@pytest.mark.parametrize("score", SCORES)
def test_the_layers_survive_a_keras_file(score, tmp_path):
    model = users_model(score)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for before, after in zip(model(IDS), loaded(IDS), strict=True):
        assert_allclose(after, before, atol=1e-7)


@pytest.mark.parametrize("dtype", ["mixed_float16", "mixed_bfloat16"])
def test_the_layers_run_in_mixed_precision(dtype):
    for low, full in zip(users_model(dtype=dtype)(IDS), users_model()(IDS), strict=True):
        assert low.dtype == dtype.removeprefix("mixed_")
        assert_allclose(low.numpy().astype("float32"), full, atol=0.05)


@pytest.mark.parametrize(("xla", "clusters"), [(False, 3), (True, 3), (False, 1)])
def test_a_users_model_trains_with_stock_keras(xla, clusters):
    layers = users_model("general", clusters=clusters)
    pooled = keras.layers.GlobalAveragePooling1D()(layers.outputs[1])
    model = keras.Model(layers.input, keras.layers.Dense(1, kernel_initializer="ones")(pooled))
    model.compile(keras.optimizers.Adam(0.01), "mse", jit_compile=xla)
    losses = [model.train_on_batch(IDS, np.array([1.0, -1.0])) for _ in range(10)]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ClusterAlign("cosine"), "score must be one of"),
        (lambda: StudentTSoftAssign(0), "alpha must be above 0"),
        (lambda: Centroids(0), "at least 1"),
        (lambda: ClusterAlign()([TOKENS, CENTROIDS[:, :4]]), r"centroids \(K, D\)"),
        (lambda: StudentTSoftAssign()(TOKENS[0]), r"centroids \(K, D\)"),
        (lambda: KroneckerAggregate()(TOKENS), r"takes \[alignment"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


@pytest.mark.parametrize("texts", [1, 2, 23])
def test_attention_in_groups_has_the_values_and_gradients_of_one_padded_batch(texts):
    lengths = np.random.default_rng(0).integers(1, 12, texts)
    tokens = tf.constant((np.arange(13) < lengths[:, None]).astype("int32"))
    block = TransformerBlock(6, 2, 8, 0)
    states, found = tf.constant(rng.normal(size=(texts, 13, 6)).astype("f")), []
    randomise(block)
    for layout in (cpu.Texts(tokens), portable.Texts(tokens)):
        with tf.GradientTape() as tape:
            output = layout.padded(block.refine(layout.per_token(states), layout, False))
            loss = tf.reduce_sum(output * states)
        found.append([output, *tape.gradient(loss, block.trainable_weights)])
    for grouped, padded in zip(*found, strict=True):
        assert_allclose(grouped, padded, atol=1e-4)


def test_attention_is_that_of_keras():
    mask = IDS > 0
    stock = keras.layers.MultiHeadAttention(num_heads=2, key_dim=3)
    stock.build(TOKENS.shape, TOKENS.shape)
    randomise(stock)
    projections = (stock.query_dense, stock.key_dense, stock.value_dense)
    qkv = np.concatenate([each(TOKENS).numpy().reshape(2, 5, 6) for each in projections], axis=2)
    attended = portable.attention(tf.constant(qkv), mask, heads=2, relative=portable.Relative())
    by_head = attended.numpy().reshape(2, 5, 2, 3)
    expected = stock(TOKENS, TOKENS, attention_mask=mask[:, None])
    assert_allclose(stock.output_dense(by_head), expected, atol=1e-4)
