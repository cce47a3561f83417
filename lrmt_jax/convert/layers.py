"""The blocks of a Transformer's layers, so that a format needs to say only what it calls each."""

import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from lrmt_jax.errors import UserError

ATTENTION = ("query", "key", "value", "out")
# Our names for each block's dense layers, and for its norm.
BLOCKS = {
    "self": ([f"self_attention/{part}" for part in ATTENTION], "self_norm"),
    "source": ([f"attention/{part}" for part in ATTENTION], "source_norm"),
    "feed_forward": (["expand", "contract"], "feed_forward_norm"),
}


class Names(NamedTuple):
    """Theirs, for one block."""

    dense: list[tuple[str, str]]  # each matrix and its bias
    norm: tuple[str, str]  # the scale and the bias


def torch_names(dense: list[str], norm: str) -> Names:
    return Names([(f"{name}.weight", f"{name}.bias") for name in dense], (f"{norm}.weight", f"{norm}.bias"))


def layer_paths(depths: Mapping[str, int], naming: Callable[[str, int, str], Names]) -> Iterator[tuple[str, str]]:
    """(our path, their name). `naming` gets a stack's name, a layer's number from 0, and one of `BLOCKS`."""
    for stack, depth in depths.items():
        for i, (block, (dense, norm)) in itertools.product(range(depth), BLOCKS.items()):
            if stack == "decoder" or block != "source":
                layer, theirs = f"{stack}/layer_{i}", naming(stack, i, block)
                for ours, pair in zip(dense, theirs.dense, strict=True):
                    yield from zip((f"{layer}/{ours}/kernel", f"{layer}/{ours}/bias"), pair, strict=True)
                yield from zip((f"{layer}/{norm}/scale", f"{layer}/{norm}/bias"), theirs.norm, strict=True)


def load_torch(path: Any) -> Any:
    """Tensors and plain values alone, so that the file can run no code."""
    try:
        import torch
    except ImportError:
        raise UserError(f"reading {path} needs PyTorch: pip install 'torch>=2.6'") from None
    if torch.__version__ < "2.6":  # It compares as a version. Older ones had a way round `weights_only`.
        raise UserError(f"reading {path} safely needs a newer PyTorch: pip install 'torch>=2.6'")
    # XLM's settings hold arrays of numbers, which NumPy 1 saved under another module's name.
    makers = np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]
    old = [(maker, f"numpy.core.multiarray.{maker.__name__}") for maker in makers]  # type: ignore[union-attr]
    numbers = [type(np.dtype(code)) for code in "?ilqfd"]
    try:
        with torch.serialization.safe_globals([np.ndarray, np.dtype, *numbers, *makers, *old]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise ValueError("it is no PyTorch file, or holds objects that could run code") from None


def arrays(state: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """From PyTorch's tensors, which a parallel run saves under "module."."""
    return {name.removeprefix("module."): x.float().numpy() for name, x in state.items()}
