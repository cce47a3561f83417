"""What a run shows while it works: log lines, and a progress bar when there is a terminal. All on standard error."""

import datetime
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger("lrmt_jax")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

Report = Callable[[int, int | None, float, float, float], None]  # step, total, loss, tokens/s, seconds left


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Users' sentences pass through here, and must not steer the terminal.
        console.print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", record.getMessage()))


@contextmanager
def showing_log() -> Iterator[None]:
    """Does nothing if the caller has given the `lrmt_jax` logger a handler."""
    before = log.handlers, log.level, log.propagate
    if not log.handlers:
        log.handlers, log.propagate = [_Handler()], False
        log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.handlers, level, log.propagate = before
        log.setLevel(level)


@contextmanager
def training_progress() -> Iterator[Report]:
    live = console.is_terminal or console.is_jupyter
    with Progress(BarColumn(), TextColumn("{task.description}"), console=console, disable=not live) as bar:
        task = bar.add_task("starting", total=None)

        def report(step: int, total: int | None, loss: float, rate: float, left: float) -> None:
            text = f"step {step}{f'/{total}' if total else ''}  loss {loss:.2f}  {rate:,.0f} tokens/s"
            if math.isfinite(left):
                text += f"  {datetime.timedelta(seconds=round(left))} left"
            bar.update(task, completed=step, total=total, description=text)
            if not live:
                log.info(text)

        yield report
