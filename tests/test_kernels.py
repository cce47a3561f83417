"""Each CPU kernel against plain float32 code."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrmt_jax.decoding.candidates import best_tokens
from lrmt_jax.kernels import ffi, products
from lrmt_jax.kernels.norms import layer_norm
from lrmt_jax.machine import CORES, can_cache
from lrmt_jax.models.attention import attend, fused
from lrmt_jax.models.dropout import Dropout
from lrmt_jax.models.lstm import cell
from lrmt_jax.training.loss import softmax_gradient


def normal(*shapes, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=shape).astype(np.float32) for shape in shapes]


def multiply(x, w, precision, start=(), left=False, right=False, relu=False):
    def function(x, w, start):
        return products.multiply(x, left, products.pack(w, right, precision), precision, *start, relu=relu)

    return np.array(jax.jit(function)(x.T if left else x, w.T if right else w, start))


def with_gradients(function, *inputs):
    def both(*inputs):
        result, pull_back = jax.vjp(function, *inputs)
        return result, *pull_back(jnp.sin(jnp.arange(result.size, dtype=jnp.float32)).reshape(result.shape))

    return jax.jit(both)(*inputs)


def assert_close(actual, expected, tolerance=1e-4):
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


SIZES = st.sampled_from([1, 2, 5, 16, 17, 33, 48, 49, 65, 129, 255, 256, 383, 385, 600])
ERRORS = {"int16": 1e-4, "int8": 0.01}  # over the product of the two vectors' lengths


@pytest.mark.parametrize("precision", ERRORS)
@settings(max_examples=40)
@given(SIZES, SIZES, SIZES, st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_products_of_any_shape(precision, rows, depth, columns, left, right, adding, relu):
    x, w, bias, onto = normal((rows, depth), (depth, columns), columns, (rows, columns))
    x, w = x * np.geomspace(1e-9, 1e3, rows, dtype="f")[:, None], w * np.geomspace(1e3, 1e-6, columns, dtype="f")
    sizes = np.linalg.norm(x, axis=1)[:, None] * np.linalg.norm(w, axis=0)
    bias, onto = bias * sizes[0], onto * sizes
    result = multiply(x, w, precision, (bias, onto if adding else None), left, right, relu)
    expected = np.maximum(x @ w + bias + onto * adding, 0 if relu else -np.inf)
    assert (np.abs(result - expected) < ERRORS[precision] * sizes).all()


@pytest.mark.parametrize("precision", ERRORS)
def test_no_sum_overflows(precision):
    x = np.vstack([np.ones(700), -np.ones(700), 5 * np.eye(700)[3], np.zeros(700)]).astype(np.float32)
    np.testing.assert_allclose(multiply(x, x.T, precision), x @ x.T, rtol=1e-3)


def test_numba_caches_only_where_it_has_a_place():
    assert can_cache(normal) and not can_cache(eval("lambda: 0"))


def test_column_sums():
    (x,) = normal((777, 130))
    assert_close([jax.jit(products.column_sums)(x)], [x.sum(axis=0)])


@pytest.mark.parametrize("precision", ERRORS)
def test_a_row_depends_neither_on_its_neighbours_nor_on_the_threads(precision):
    x, w = normal((200, 300), (300, 500))
    together = multiply(x, w, precision)
    x[::2], x[1, 17], x[3, 290] = np.nan, np.nan, np.inf
    with ffi.sharing_cores(CORES):
        spoiled = multiply(x, w, precision)
    assert np.isnan(spoiled[::2, 0]).all() and not np.isfinite(spoiled[[1, 3]]).any()
    np.testing.assert_array_equal(spoiled[5::2], together[5::2])
    np.testing.assert_array_equal(multiply(x[7:8], w, precision), together[7:8])


@pytest.mark.parametrize(("heads", "depth", "rate"), [(2, 32, 0.0), (17, 5, 0.3)])
def test_attention(heads, depth, rate):
    inputs = normal((3, 7, heads, depth), (3, 37, heads, depth), (3, 37, heads, depth))
    visible = np.random.default_rng(0).random((3, 7, 37)) < np.linspace(0, 1, 7)[:, None]
    visible[..., 35], drop = True, Dropout(jnp.arange(3, dtype=jnp.uint32))
    fast, plain = (
        with_gradients(lambda *x, p=p: attend(*x, visible, drop, rate, p), *inputs) for p in ("int16", "float32")
    )
    assert_close(fast, plain)
    if not rate:
        assert_close(with_gradients(lambda *x: fused(*x, visible), *inputs), plain, 0.05)


@pytest.mark.parametrize("width", [7, 50])
def test_layer_norm(width):
    x, scale, bias = normal((3, 99, width), width, width)
    fast = with_gradients(lambda *inputs: layer_norm(*inputs, 1e-2), x + 1, scale, bias)
    assert_close(fast, with_gradients(lambda x, s, b: jax.nn.standardize(x, epsilon=1e-2) * s + b, x + 1, scale, bias))


def test_the_lstms_cell():
    gates, c = normal((5, 7, 4 * 21), (5, 7, 21))
    gates = gates * np.geomspace(0.01, 300, 7, dtype="f")[:, None]
    fast, plain = (with_gradients(lambda *x, p=p: jnp.stack(cell(*x, p)), gates, c) for p in ("int16", "float32"))
    assert_close(fast, plain)


def test_the_softmaxs_gradient():
    z, weights = normal((20, 1001), 20)
    inputs = 10 * z, np.arange(20) * 50, weights, 0.1
    assert_close(*(jax.jit(softmax_gradient, static_argnums=(3, 4))(*inputs, p) for p in ("int16", "float32")))


@pytest.mark.parametrize(("size", "k"), [(9, 1), (1001, 5), (1001, 40)])
def test_best_tokens(size, k):
    logits, penalties = normal((20, size), (3, size))
    inputs = 30 * logits, np.where(penalties > 0.5, -np.inf, 0).astype("f"), np.arange(20) % 3
    assert_close(*(jax.jit(best_tokens, static_argnums=(3, 4))(*inputs, k, p) for p in ("int16", "float32")))
