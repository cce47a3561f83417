"""SIGTERM, with which a scheduler or a cloud gives notice, as a request to save and stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lrmt_jax.cluster import team


@contextmanager
def taking_notice() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether any process has had the signal."""
    noticed = threading.Event()
    allowed = threading.current_thread() is threading.main_thread()  # Python lets no other thread set a handler.
    before = signal.signal(signal.SIGTERM, lambda *_: noticed.set()) if allowed else None
    try:
        yield lambda: noticed.is_set() or team.is_asked_to_stop()
    finally:
        if allowed:
            signal.signal(signal.SIGTERM, before or signal.SIG_DFL)
