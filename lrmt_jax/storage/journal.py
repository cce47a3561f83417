"""`metrics.jsonl`, and the run's clock, which goes on across restarts."""

import copy
import json
import time
from pathlib import Path
from typing import Any

from lrmt_jax.storage.files import read_json, write_json, write_text


class Journal:
    def __init__(self, run: Path, started: float) -> None:
        """`started` is this command's start, by `time.monotonic`."""
        self.path, self.clock = run / "metrics.jsonl", run / "clock.json"
        marks = [*self.lines(), read_json(self.clock) if self.clock.exists() else {"seconds": 0}]
        self.origin = started - max(mark["seconds"] for mark in marks)

    def within(self, folder: Path) -> "Journal":
        """A stage's own lines, on the same clock."""
        inner = copy.copy(self)
        inner.path = folder / self.path.name
        return inner

    def seconds(self) -> float:
        return time.monotonic() - self.origin

    def catch_up(self, seconds: float) -> None:
        """Counts time that only the clock of a run within this one has stored."""
        self.origin = min(self.origin, time.monotonic() - seconds)
        self.mark_time()

    def mark_time(self) -> None:
        """Stores time that no line accounts for."""
        write_json(self.clock, {"seconds": round(self.seconds(), 2)})

    def lines(self) -> list[dict[str, Any]]:
        # What follows the last newline is nothing, or a line that a kill cut short.
        return [json.loads(line) for line in self.path.read_bytes().split(b"\n")[:-1]] if self.path.exists() else []

    def rewind(self, step: int) -> None:
        """Forgets the steps after a checkpoint, which are about to be taken again."""
        self.mark_time()
        write_text(self.path, "".join(json.dumps(line) + "\n" for line in self.lines() if line["step"] <= step))

    def write(self, step: int, **values: Any) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps({"step": step, "seconds": round(self.seconds(), 2), **values}) + "\n")
        if self.path.parent != self.clock.parent:
            self.mark_time()
