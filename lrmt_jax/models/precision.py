"""Matrix products in the hardware's fastest safe precision. Everything else stays in float32."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

INTEGERS = ("int16", "int8")  # The CPU's kernels do these products, and much of the float32 work around them.


class Prepared(NamedTuple):
    """A matrix that is converted once for many products, and gets no gradient from them."""

    forward: Any
    backward: Any  # as the gradient of the other operand needs it


def has_tensor_cores() -> bool:
    """Whether this is a CUDA device with bfloat16, which came with compute capability 8. A Colab T4 has 7.5."""
    device = jax.local_devices()[0]
    return "cuda" in device.client.platform_version.lower() and float(device.compute_capability) >= 8


def choose_precision(name: str = "auto", training: bool = False) -> str:
    """Resolves `auto`. Emulating a type that the hardware lacks is slower than float32.

    In training, the error of 8 bits is lost in dropout's noise. In search, it would change some translations.
    """
    on_cpu = jax.default_backend() == "cpu"
    if name != "auto" and (on_cpu or name not in INTEGERS):  # A run may have been moved from a CPU.
        return name
    if on_cpu:
        from llvmlite.binding import get_host_cpu_features

        features = get_host_cpu_features()
        if training and (features.get("avx512vnni") or features.get("avxvnni")):
            return "int8"
        return "int16" if features.get("avx2") else "float32"
    return "bfloat16" if jax.default_backend() == "tpu" or has_tensor_cores() else "float32"


def _axes(spec: str) -> list[str]:
    return spec.replace("->", ",").split(",")


def operand_specs(spec: str) -> tuple[str, str]:
    """The einsums for the gradients of `x` and `w`: from (output, w), and from (x, output)."""
    x, w, out = _axes(spec)
    return f"{out},{w}->{x}", f"{x},{out}->{w}"


def _as_matrix(x: Array, axes: str, out: str) -> tuple[Array, bool, tuple[int, ...]]:
    """`x` in two dimensions, whether the summed one is the first, and the shape of the other."""
    kept = tuple(size for size, axis in zip(x.shape, axes, strict=True) if axis in out)
    first = axes[0] not in out
    return x.reshape((-1, math.prod(kept)) if first else (math.prod(kept), -1)), first, kept


def _convert(spec: str, w: Array, precision: str) -> Any:
    if precision not in INTEGERS:
        return w.astype(precision)
    from lrmt_jax.kernels import products  # Numba takes a while to import.

    matrix, summed_first, _ = _as_matrix(w, *_axes(spec)[1:])
    return products.pack(matrix, not summed_first, precision)


def prepare(spec: str, w: Array | Prepared, precision: str) -> Prepared:
    if isinstance(w, Prepared):
        return w
    w = jax.lax.stop_gradient(w)
    return Prepared(_convert(spec, w, precision), _convert(operand_specs(spec)[0], w, precision))


def _multiply(spec: str, x: Array, w: Any, precision: str, start: Array | None = None) -> Array:
    x_axes, w_axes, out = _axes(spec)
    if precision in INTEGERS:
        from lrmt_jax.kernels import products

        matrix, summed_first, kept = _as_matrix(x, x_axes, out)
        bias, onto = (None, start) if start is not None and start.ndim == 2 else (start, None)
        return products.multiply(matrix, summed_first, w, precision, bias, onto).reshape(*kept, -1)
    x = x.astype(precision)
    if jax.default_backend() == "cpu" and x_axes[-1] in out:
        # XLA's fast CPU kernels take only products that sum over the last axes of `x`, so the smaller operand is
        # transposed to suit. Without the barrier, XLA would fold that into the product again.
        if w.size < x.size:
            x, w, x_axes, w_axes = w, x, w_axes, x_axes
        wanted = "".join(sorted(x_axes, key=lambda axis: axis not in out))
        x, x_axes = jax.lax.optimization_barrier(jnp.einsum(f"{x_axes}->{wanted}", x)), wanted
    exactness = "highest" if precision == "float32" else None  # Accelerators round float32 unless told not to.
    result = jnp.einsum(f"{x_axes},{w_axes}->{out}", x, w, precision=exactness, preferred_element_type=jnp.float32)
    return result if start is None else result + start


def column_sums(x: Array, precision: str) -> Array:
    if precision in INTEGERS:
        from lrmt_jax.kernels import products

        return products.column_sums(x)
    return x.sum(axis=0)


@partial(jax.custom_vjp, nondiff_argnums=(0, 3))
def product(spec: str, x: Array, w: Array | Prepared, precision: str, start: Array | None = None) -> Array:
    """`start` plus an einsum with `precision` in and float32 out, in the backward pass too.

    Left to autodiff, the backward products would mix types or give bfloat16, and both are slow on a CPU.
    In integers, `w` is one matrix for all of `x`, and gives the result's last axis.
    """
    return _multiply(spec, x, w.forward if isinstance(w, Prepared) else _convert(spec, w, precision), precision, start)


def weight_gradient(spec: str, x: Array, grad: Array, precision: str, start: Array | None = None) -> Array:
    """Tokens share a scale here, so 8 bits would round small gradients away (Wortsman et al., 2023)."""
    return product(spec, x, grad, "int16" if precision == "int8" else precision, start)


def _forward(spec: str, x: Array, w: Array | Prepared, precision: str, start: Array | None) -> tuple[Array, Any]:
    x, ready = x if precision in INTEGERS else x.astype(precision), prepare(spec, w, precision)
    return _multiply(spec, x, ready.forward, precision, start), (None if ready is w else x, ready.backward, start)


def _backward(spec: str, precision: str, saved: Any, grad: Array) -> tuple[Array, Array | None, Array | None]:
    (x, w, start), (to_x, to_w) = saved, operand_specs(spec)
    return (
        _multiply(to_x, grad, w, precision),
        None if x is None else weight_gradient(to_w, x, grad, precision),
        None if start is None else column_sums(grad.reshape(-1, start.size), precision).reshape(start.shape),
    )


product.defvjp(_forward, _backward)
DENSE = "ni,io->no"


def matmul(
    x: Array,
    w: Array | Prepared,
    precision: str,
    bias: Array | None = None,
    onto: Array | None = None,
    relu: bool = False,
) -> Array:
    """[..., in] times [in, out] as one two-dimensional product, plus `bias` and `onto`, and then perhaps a ReLU."""
    rows, onto = x.reshape(-1, x.shape[-1]), None if onto is None else onto.reshape(-1, onto.shape[-1])
    if precision in INTEGERS and isinstance(w, Prepared):  # In search, it is all one pass that skips idle rows.
        from lrmt_jax.kernels import products

        y = products.multiply(rows, False, w.forward, precision, bias, onto, relu)
    else:
        y = product(DENSE, rows, w, precision, bias)
        y = y if onto is None else y + onto
        y = jax.nn.relu(y) if relu else y
    return y.reshape(*x.shape[:-1], -1)
