"""Copies values from the first process to the others: their outline as JSON, and their bulk through the devices.

So the processes need no common file system, and nothing is unpickled.
"""

import dataclasses
import importlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all

SMALL_BLOCK, LARGE_BLOCK = 2**18, 2**24  # bytes; each size is compiled once
FLAX_FIELDS = ("parent", "name")


def outline(value: Any, arrays: list[np.ndarray]) -> Any:
    """`value` as JSON. Its arrays, and the files of its folders, are appended to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": [value.shape, value.dtype.str, isinstance(value, np.memmap)]}
    if isinstance(value, Path):
        files = (path for path in sorted(value.rglob("*")) if path.is_file() and path.stat().st_size)
        return {"folder": {str(f.relative_to(value)): outline(np.memmap(f, np.uint8, "r"), arrays) for f in files}}
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value) if f.init]
        names = [name for name in names if not (hasattr(value, "scope") and name in FLAX_FIELDS)]
        fields = {name: outline(getattr(value, name), arrays) for name in names}
        return {"record": [type(value).__module__, type(value).__name__, fields]}
    if isinstance(value, Mapping):
        return {"mapping": [outline(item, arrays) for item in value.items()]}
    if isinstance(value, list | tuple):
        return [outline(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _blocks(size: int) -> Iterator[tuple[int, int, int]]:
    """(start, stop, padded length)."""
    length = SMALL_BLOCK if size < 8 * SMALL_BLOCK else LARGE_BLOCK
    return ((start, min(size, start + length), length) for start in range(0, size, length))


def send(array: np.ndarray) -> None:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    for start, stop, length in _blocks(len(data)):
        broadcast_one_to_all(np.pad(data[start:stop], (0, length - (stop - start))).view(np.uint32))


def _receive(data: np.ndarray) -> None:
    for start, stop, length in _blocks(len(data)):
        data[start:stop] = broadcast_one_to_all(np.zeros(length // 4, np.uint32)).view(np.uint8)[: stop - start]


def rebuild(value: Any, scratch: Path) -> Any:
    """From an `outline`, while the first process sends its arrays. What was on its disk goes into `scratch`."""
    if isinstance(value, list):
        return tuple(rebuild(item, scratch) for item in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "mapping":
        return dict(rebuild(content, scratch))
    if kind == "array":
        shape, dtype, on_disk = content
        with tempfile.TemporaryFile(dir=scratch) as file:
            array = np.memmap(file, dtype, "w+", shape=tuple(shape)) if on_disk else np.empty(shape, dtype)
        _receive(array.reshape(-1).view(np.uint8))
        return array
    if kind == "folder":
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for name, own in content.items():
            if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
                raise ValueError(f"{name} is outside its folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            _receive(np.memmap(path, np.uint8, "w+", shape=tuple(own["array"][0])))
        return folder
    module, name, fields = content
    record = getattr(importlib.import_module(module), name) if module.startswith("lrmt_jax.") else None
    if not (isinstance(record, type) and (dataclasses.is_dataclass(record) or hasattr(record, "_fields"))):
        raise ValueError(f"{module}.{name} is not one of this package's records")
    return record(**{key: rebuild(item, scratch) for key, item in fields.items()})
