import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from toys import LANGUAGES, NETWORKS, rows, toy

from lrmt_jax.data.batches import Batch
from lrmt_jax.data.vocabulary import PAD
from lrmt_jax.decoding.scoring import token_log_probabilities
from lrmt_jax.models import recurrence
from lrmt_jax.models.dropout import Dropout, row_keys
from lrmt_jax.models.layers import Gate, bind
from lrmt_jax.models.transformer import sinusoids
from lrmt_jax.training.loss import cross_entropy
from lrmt_jax.training.objectives import Translation

SOURCES, TARGETS = [[4, 5, 6], [7], [8, 9, 10, 4]], [[5, 5], [6, 7, 8], [9]]
PACKED = Batch(rows(SOURCES[:2], SOURCES[2:], [], length=9), rows(TARGETS[:2], TARGETS[2:], [], length=9), LANGUAGES)


def dropout(count, step=1):
    return Dropout(row_keys(jnp.array(1), jnp.array(step), jnp.arange(count)))


def gradients(model, params):
    return jax.jit(jax.value_and_grad(lambda p: Translation(model, 0.1)(p, PACKED, dropout(3))[0]))(params)


@pytest.mark.parametrize("name", NETWORKS)
def test_packing_and_padding_change_nothing(name):
    model, params = toy(name)
    alone = Batch(*(rows(*([s] for s in side), length=5) for side in (SOURCES, TARGETS)), LANGUAGES)
    packed, single = (np.array(token_log_probabilities(model, params, b))[b.target != PAD] for b in (PACKED, alone))
    np.testing.assert_allclose(packed, single, atol=1e-5)


def test_the_lstm_follows_its_equations():
    """Against Luong's decoder written out step by step, for one layer a side."""
    model, p = toy("paper_lstm", encoder_layers=1, decoder_layers=1)
    source, target = [4, 5, 6, 3], [7, 8, 3]

    def cell(gates, c):
        g, i, f, o = np.split(gates, 4)
        c = c / (1 + np.exp(-f - 1)) + np.tanh(g) / (1 + np.exp(-i))
        return np.tanh(c) / (1 + np.exp(-o)), c

    def read(name, tokens):
        w, h, c, states = f"encoder/layer_0/{name}/", np.zeros(4), np.zeros(4), []
        for x in p["source_embedding/table"][tokens]:
            h, c = cell(x @ p[w + "input/kernel"] + p[w + "input/bias"] + h @ p[w + "kernel"], c)
            states.append(h)
        return np.array(states), h, c

    (forward, *first), (backward, *second) = read("forward", source), read("backward", source[::-1])
    memory, (h, c) = np.hstack([forward, backward[::-1]]), np.hstack([first, second])
    a, expected = np.zeros(8), []
    for x in p["target_embedding/table"][[2, *target[:-1]]]:
        gates = x @ p["decoder/input/kernel"] + p["decoder/input/bias"] + a @ p["decoder/below_kernel_0"]
        h, c = cell(gates + h @ p["decoder/kernel_0"], c)
        odds = np.exp(p["decoder/attention/scale"] * (memory @ p["decoder/attention/score_kernel"] @ h))
        a = np.tanh(np.hstack([odds / odds.sum() @ memory, h]) @ p["decoder/attention/combine_kernel"])
        expected.append(a)
    actual = jax.jit(lambda p: bind(model, p)(jnp.array([source]), jnp.array([target]), LANGUAGES))(p)
    np.testing.assert_allclose(actual[0], expected, atol=1e-5)


def test_the_gate_runs_from_the_projected_embeddings_to_the_states():
    random, gate = np.random.default_rng(0), Gate(toy("lstm")[0].config)
    embeddings, states, kernel, projection = (random.normal(size=s) for s in [(5, 3), (5, 4), (7, 4), (3, 4)])
    for bias, expected in ((99.0, states), (-99.0, embeddings @ projection)):
        params = {"openness": {"kernel": kernel, "bias": np.full(4, bias)}, "projection_kernel": projection}
        np.testing.assert_allclose(gate.apply({"params": params}, embeddings, states), expected, atol=1e-5)


def test_deferred_weight_gradients_equal_autodiff(monkeypatch):
    model, params = toy("lstm", dropout=0.2, word_dropout=0.1)
    fast = gradients(model, params)

    def plain_scan(step, products, weights, carry, xs):
        def multiply(name, x):
            return jnp.einsum(products[name].spec, x, weights[name])

        return jax.lax.scan(lambda carry, x: step(multiply, carry, x), carry, xs)[1]

    monkeypatch.setattr(recurrence, "scan", plain_scan)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), fast, gradients(model, params))


@pytest.mark.parametrize("name", ["lstm", "transformer"])
def test_fast_precisions_give_float32s_gradients(name):
    loss, exact = gradients(*toy(name, dropout=0.1, attention_dropout=0.1))
    for precision, tolerance in {"bfloat16": 0.05, "int16": 0.001, "int8": 0.05}.items():
        rough_loss, rough = gradients(*toy(name, dropout=0.1, attention_dropout=0.1, precision=precision))
        assert all(x.dtype == jnp.float32 for x in rough.values())
        assert float(rough_loss) == pytest.approx(float(loss), rel=tolerance / 5)
        assert 0 < optax.tree.norm(optax.tree.sub(exact, rough)) < tolerance * optax.tree.norm(exact)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_chunked_loss_equals_the_plain_one(smoothing):
    random = np.random.default_rng(0)
    inputs = [random.normal(size=shape).astype(np.float32) for shape in [(7, 79, 5), (13, 5), (13,)]]
    labels = random.integers(13, size=(7, 79))  # three uneven chunks

    def plain(states, table, bias):
        wanted = optax.smooth_labels(jax.nn.one_hot(labels, 13), smoothing)
        return 3 * (optax.softmax_cross_entropy(states @ table.T + bias, wanted) * (labels != PAD)).sum()

    def chunked(*inputs):
        return 3 * cross_entropy(*inputs, labels, smoothing, "float32")

    results = [jax.jit(jax.value_and_grad(loss, (0, 1, 2)))(*inputs) for loss in (plain, chunked)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-3), *results)


def test_dropout_has_its_rate_and_no_correlations():
    ones = jnp.ones((64, 32, 128))
    mask, other_site, next_step = (
        np.array(drop(ones, 0.3)) for drop in (dropout(64).at("a"), dropout(64).at("b"), dropout(64, 2).at("a"))
    )
    assert (mask == 0).mean() == pytest.approx(0.3, abs=0.004)
    assert mask.mean() == pytest.approx(1, abs=0.006)
    for other in [other_site, next_step, *(np.roll(mask, shift, axis) for axis in range(3) for shift in (1, 2, 16))]:
        assert abs(np.corrcoef(mask.ravel(), other.ravel())[0, 1]) < 0.008


def test_variational_masks_last_for_a_sentence():
    mask = np.array(dropout(2).by_group(jnp.array([[1, 1, 1, 2, 2]] * 2), 64, 0.5))
    assert (mask[:, :3] == mask[:, :1]).all() and (mask[:, 3] == mask[:, 4]).all()
    assert (mask[0, 0] != mask[0, 3]).any() and (mask[0, 0] != mask[1, 0]).any()


@pytest.mark.parametrize(("name", "slowest"), [("transformer", 1e-3), ("marian", 1e-4)])
def test_sinusoids_come_in_halves(name, slowest):
    table = sinusoids(jnp.arange(2), toy(name)[0].config)
    np.testing.assert_allclose(table[0], [0] * 4 + [1] * 4)
    np.testing.assert_allclose(table[1, ::3], [np.sin(1), slowest, 1], rtol=1e-4)
