"""A journal's lines as TensorBoard's events, in `tensorboard/` beside it."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from lrmt_jax.storage.journal import Journal

SUFFIX = ".lrmt"


def _scalars(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in values.items():
        yield from _scalars(value, f"{prefix}{key}/") if isinstance(value, Mapping) else [(prefix + key, value)]


@contextmanager
def recording(journal: Journal) -> Iterator[Callable[..., None]]:
    """Gives a function that writes a line to both. The events start afresh, so none outlives a step that was lost."""
    from tensorboardX.event_file_writer import EventsWriter  # Its queue would hang for ever on a full disk.
    from tensorboardX.proto.event_pb2 import Event

    (folder := journal.path.parent / "tensorboard").mkdir(exist_ok=True)
    for stale in folder.glob(f"events.*{SUFFIX}"):
        stale.unlink()
    with closing(EventsWriter(str(folder.absolute() / "events"), SUFFIX)) as writer:

        def show(step: int, **values: Any) -> None:
            scalars = [{"tag": name, "simple_value": value} for name, value in _scalars(values)]
            writer.write_event(Event(wall_time=time.time(), step=step, summary={"value": scalars}))
            writer.flush()

        def write(step: int, **values: Any) -> None:
            journal.write(step, **values)
            show(step, **values)

        for line in journal.lines():
            show(**{key: value for key, value in line.items() if key != "seconds"})
        yield write
