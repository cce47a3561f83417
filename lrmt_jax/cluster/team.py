"""Joins the processes of a job, and lets the first call an object's methods in all of them.

Calls go through the key-value store of JAX's coordinator. Unlike a collective, a wait on that may last for hours.
"""

import itertools
import json
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import jax
import numpy as np

from lrmt_jax.errors import UserError

HEARTBEAT_SECONDS = 40  # of silence, after which a process counts as dead and all the others end
_calls, _replies = itertools.count(), itertools.count()
_leading = False


def join() -> None:
    """Only if a launcher asks for it: on a lone machine, JAX's search for a cluster would fail."""
    if jax.distributed.is_initialized() or not (wanted := os.environ.get("LRMT_CLUSTER")):
        return
    settings: dict[str, Any] = {"heartbeat_timeout_seconds": HEARTBEAT_SECONDS, "shutdown_timeout_seconds": 60}
    if wanted != "auto":
        try:
            address, number, count = wanted.split(",")
            settings |= {"coordinator_address": address, "process_id": int(number), "num_processes": int(count)}
        except ValueError:
            raise UserError(f"LRMT_CLUSTER must be auto, or HOST:PORT,THIS_PROCESS,PROCESSES, not {wanted!r}") from None
        settings["cluster_detection_method"] = "deactivate"
        if address.startswith(("127.0.0.1:", "localhost:")):  # Or it would listen on every interface.
            settings["coordinator_bind_address"] = address
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    # Or a GPU program that only the first process compiles would wait for the others' share of its tuning.
    os.environ["XLA_FLAGS"] = "--xla_gpu_shard_autotuning=false " + os.environ.get("XLA_FLAGS", "")
    jax.distributed.initialize(**settings)
    # Every process must take part in finding the devices.
    if jax.default_backend() == "cpu" and (own := sys.stdout) is sys.__stdout__ and own:
        own.flush()  # Gloo prints to the descriptor, and would greet among the translations.
        sys.stdout = os.fdopen(os.dup(1), "w", 1, own.encoding)
        os.dup2(2, 1)


def size() -> int:
    return jax.process_count() if jax.distributed.is_initialized() else 1


def _store() -> Any:
    return jax._src.distributed.global_state.client  # type: ignore[attr-defined]


def _wait(key: str) -> Any:
    while True:
        try:
            return json.loads(_store().blocking_key_value_get(f"lrmt/{key}", 2000))
        except jax.errors.JaxRuntimeError as error:
            if "DEADLINE_EXCEEDED" not in str(error):
                raise


def _post(*message: Any) -> None:
    from lrmt_jax.cluster.transfer import outline, send

    arrays: list[np.ndarray] = []
    number = next(_calls)
    _store().key_value_set(f"lrmt/call/{number}", json.dumps(outline(message, arrays)))
    if number >= 16:  # Every few calls end in a collective, so all have read this one.
        _store().key_value_delete(f"lrmt/call/{number - 16}")
    for array in arrays:
        send(array)


class _Everywhere:
    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        _post("call", method, arguments)
        return getattr(self._own, method)(*arguments)


@contextmanager
def everywhere[T](record: T) -> Iterator[T]:
    """Copies a dataclass to every process. Each calls the methods that this one calls, which gets its own results."""
    if size() == 1:
        yield record
        return
    try:
        _post("open", record)
        yield cast(T, _Everywhere(record))
        _post("close")
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "gloo" not in str(error).lower():
            raise
        raise UserError("another process of the job has ended; the same command resumes the run") from error


def collect[T](value: T) -> list[T]:
    """Within a shared call, gives the first process each one's JSON value."""
    if size() == 1:
        return [value]
    place = f"reply/{next(_replies)}"
    if jax.process_index():
        _store().key_value_set(f"lrmt/{place}/{jax.process_index()}", json.dumps(value))
        return []
    others = [_wait(f"{place}/{number}") for number in range(1, size())]
    _store().key_value_delete(f"lrmt/{place}")
    return [value, *others]


def is_asked_to_stop() -> bool:
    """Whether another process has had SIGTERM."""
    return size() > 1 and bool(_store().key_value_dir_get("lrmt/stop"))


def _follow(scratch: Path) -> tuple[bool, Any]:
    from lrmt_jax.cluster.transfer import rebuild

    key = f"lrmt/stop/{jax.process_index()}"
    signal.signal(signal.SIGTERM, lambda *_: _store().key_value_set(key, "", allow_overwrite=True))
    record = None
    while True:
        kind, *content = message = _wait(f"call/{next(_calls)}")
        if kind == "end":
            return content[0], json.loads(content[1])
        kind, *content = rebuild(message, scratch)
        if kind == "call":
            getattr(record, content[0])(*content[1])
        else:
            record = content[0] if kind == "open" else None


def lead[T](work: Callable[[], T]) -> T:
    """Runs `work` in the first process, while the others serve it. All return its result, which is JSON."""
    global _leading
    join()
    if size() == 1 or _leading:
        return work()
    if jax.process_index() == 0:
        _leading, ending = True, (False, "null")
        try:
            ending = True, json.dumps(result := work())
            return result
        finally:
            _leading = False
            _post("end", *ending)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            finished, result = _follow(Path(scratch))
    except BaseException as error:
        reason = traceback.format_exception_only(error)[-1].splitlines()[0][:300]
        print(f"error: process {jax.process_index()} has failed: {reason}", file=sys.stderr, flush=True)
        os._exit(1)  # An orderly exit would wait for the others, who are waiting for this one.
    if not finished:
        raise SystemExit(1)  # The first has said why.
    return result


def is_first() -> bool:
    return size() == 1 or jax.process_index() == 0
