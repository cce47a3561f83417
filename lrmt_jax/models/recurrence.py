"""A scan whose weight gradients are taken after the loop.

Autodiff adds a thin product to each weight's gradient at every time step. Saving the operands, and multiplying
them once over all steps, is the same sum at the speed of one large product.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.models.precision import operand_specs, prepare, product, weight_gradient

Multiply = Callable[[str, Array], Array]  # a weight's name and an input, to their product
Step = Callable[[Multiply, Any, Any], tuple[Any, Any]]


class Product(NamedTuple):
    spec: str  # an einsum of (input, weight) that does not use the letter t
    precision: str


Products = Mapping[str, Product]


def prepare_all(products: Products, weights: dict[str, Any]) -> dict[str, Any]:
    return {name: prepare(p.spec, weights[name], p.precision) for name, p in products.items()}


def multiplier(products: Products, weights: dict[str, Any]) -> Multiply:
    return lambda name, x: product(products[name].spec, x, weights[name], products[name].precision)


def scan(step: Step, products: Products, weights: dict[str, Array], carry: Any, xs: Any) -> Any:
    """The outputs of `lax.scan(partial(step, multiply), carry, xs)`.

    `step` uses each weight once, and closes over no traced value.
    """
    return _scan(step, tuple(products.items()), weights, carry, xs)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _scan(step: Step, products: tuple, weights: dict[str, Array], carry: Any, xs: Any) -> Any:
    return _forward(step, products, weights, carry, xs)[0]


def _forward(step: Step, products: tuple, weights: dict[str, Array], carry: Any, xs: Any) -> tuple[Any, Any]:
    weights = prepare_all(dict(products), weights)

    def tapped(carry: Any, x: Any, taps: dict[str, Array]) -> tuple[Any, Any]:
        inputs, outputs = {}, {}

        def multiply(name: str, value: Array) -> Array:
            inputs[name], outputs[name] = value, multiplier(dict(products), weights)(name, value)
            return outputs[name] + taps.get(name, 0)

        carry, y = step(multiply, carry, x)
        return carry, (y, inputs, outputs)

    def run(carry: Any, xs: Any, taps: dict[str, Array]) -> tuple[Any, dict[str, Array]]:
        return jax.lax.scan(lambda carry, x: tapped(carry, *x), carry, (xs, taps))[1][:2]

    # A tap is a zero added to a product, so that its gradient is that of the product's output.
    shapes = jax.eval_shape(lambda: jax.lax.scan(lambda carry, x: tapped(carry, x, {}), carry, xs)[1][2])
    ys, pull_back, inputs = jax.vjp(run, carry, xs, jax.tree.map(jnp.zeros_like, shapes), has_aux=True)
    return ys, (pull_back, inputs)


def _backward(step: Step, products: tuple, saved: Any, grad: Any) -> tuple[Any, Any, Any]:
    pull_back, inputs = saved
    to_carry, to_xs, to_outputs = pull_back(grad)
    to_weights = {
        name: weight_gradient(
            "t" + operand_specs(p.spec)[1].replace(",", ",t"), inputs[name], to_outputs[name], p.precision
        )
        for name, p in products
    }
    return to_weights, to_carry, to_xs


_scan.defvjp(_forward, _backward)
