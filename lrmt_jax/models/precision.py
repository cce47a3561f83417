"""Matrix products in the hardware's fastest safe precision. Everything else stays in float32."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import Array


def choose_precision(name: str = "auto") -> str:
    """Resolves `auto`: bfloat16 where the hardware multiplies it natively, since emulating it is slower."""
    if name != "auto":
        return name
    if jax.default_backend() == "cpu":
        cpu = Path("/proc/cpuinfo")
        native = cpu.exists() and "avx512_bf16" in cpu.read_text()
    else:  # CUDA devices have it from compute capability 8 on; a Colab T4 has 7.5.
        device = jax.local_devices()[0]
        native = "cuda" not in device.client.platform_version.lower() or float(device.compute_capability) >= 8
    return "bfloat16" if native else "float32"


@partial(jax.custom_vjp, nondiff_argnums=(0, 3))
def product(spec: str, x: Array, w: Array, precision: str) -> Array:
    """An einsum with `precision` in and float32 out, in the backward pass too.

    Left to autodiff, the backward products would mix types or give bfloat16, and both are slow on a CPU.
    """
    x, w = x.astype(precision), w.astype(precision)
    x_axes, w_axes, out = spec.replace("->", ",").split(",")
    if jax.default_backend() == "cpu" and x_axes[-1] in out:
        # XLA's fast CPU kernels take only products that sum over the last axes of `x`, so the smaller operand is
        # transposed to suit. Without the barrier, XLA would fold that into the product again.
        if w.size < x.size:
            x, w, x_axes, w_axes = w, x, w_axes, x_axes
        wanted = "".join(sorted(x_axes, key=lambda axis: axis not in out))
        x, x_axes = jax.lax.optimization_barrier(jnp.einsum(f"{x_axes}->{wanted}", x)), wanted
    exactness = "highest" if precision == "float32" else None  # Accelerators round float32 unless told not to.
    return jnp.einsum(f"{x_axes},{w_axes}->{out}", x, w, precision=exactness, preferred_element_type=jnp.float32)


def operand_specs(spec: str) -> tuple[str, str]:
    """The einsums for the gradients of `x` and `w`: from (output, w), and from (x, output)."""
    x, w, out = spec.replace("->", ",").split(",")
    return f"{out},{w}->{x}", f"{x},{out}->{w}"


def _forward(spec: str, x: Array, w: Array, precision: str) -> tuple[Array, tuple[Array, Array]]:
    x, w = x.astype(precision), w.astype(precision)
    return product(spec, x, w, precision), (x, w)


def _backward(spec: str, precision: str, saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    (x, w), (to_x, to_w) = saved, operand_specs(spec)
    return product(to_x, grad, w, precision), product(to_w, x, grad, precision)


product.defvjp(_forward, _backward)


def matmul(x: Array, w: Array, precision: str) -> Array:
    """[..., in] times [in, out], as one two-dimensional product."""
    return product("ni,io->no", x.reshape(-1, x.shape[-1]), w, precision).reshape(*x.shape[:-1], -1)
