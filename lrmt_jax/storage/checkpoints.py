"""Orbax checkpoints. The last one is removed only when the next is complete."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from lrmt_jax.errors import UserError


def _by_name(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator=".").replace("/", "."): leaf for path, leaf in leaves}


class Checkpoints:
    def __init__(self, folder: Path, kept: int | None = 1) -> None:
        """Only the first process of a job saves and restores, so Orbax must not wait for the others.

        Without `kept`, it only reads, and the run may still be training.
        """
        logging.getLogger("absl").setLevel(logging.ERROR)
        folder.mkdir(parents=True, exist_ok=True)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=kept,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=kept is not None,
            create=False,
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )
        self.manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def save(self, arrays: Any, progress: dict[str, Any]) -> None:
        """Checkpoints are numbered in order, since a continued run may save one step twice."""
        items = ocp.args.Composite(arrays=ocp.args.StandardSave(_by_name(arrays)), progress=ocp.args.JsonSave(progress))
        try:
            self.manager.save((self.manager.latest_step() or 0) + 1, args=items, force=True)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            reason = str(error).splitlines()[0][:200]
            raise UserError(f"can't save in {self.manager.directory}; is the disk full? ({reason})") from error

    def progress(self) -> dict[str, Any] | None:
        """What the last checkpoint says of itself, or None if there is none."""
        if self.manager.latest_step() is None:
            return None
        return self.manager.restore(None, args=ocp.args.Composite(progress=ocp.args.JsonRestore()))["progress"]

    def numbers(self) -> list[int]:
        return sorted(self.manager.all_steps())

    def params(self, number: int, paths: Iterable[str], parts: Sequence[str]) -> dict[str, Any]:
        """From that checkpoint, the parameter of each path, in whichever of the `parts` has it."""
        arrays = self.manager.restore(number, args=ocp.args.Composite(arrays=ocp.args.StandardRestore()))["arrays"]
        names = ((path, f"0.{part}.params.{path.replace('/', '.')}") for path in paths for part in parts)
        return {path: np.asarray(arrays[name]) for path, name in names if name in arrays}

    def restore(self, like: Any) -> Any:
        """The last checkpoint's arrays, in NumPy and in the structure of `like`."""
        named = _by_name(like)
        arrays = self.manager.restore(None, args=ocp.args.Composite(arrays=ocp.args.StandardRestore(named)))["arrays"]
        return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in named])
