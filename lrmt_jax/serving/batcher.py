"""Gathers the lines of requests that wait into one call."""

import asyncio
from collections.abc import Callable
from itertools import islice
from typing import Any


class Batcher:
    """A batch has whatever came during the last one, so a lone request is never delayed."""

    def __init__(self, work: Callable[[list[str]], list[Any]]) -> None:
        self.work = work
        self.worker: asyncio.Task | None = None
        self.waiting: list[tuple[list[str], asyncio.Future]] = []

    async def __call__(self, lines: list[str]) -> list[Any]:
        reply = asyncio.get_running_loop().create_future()
        self.waiting.append((lines, reply))
        if self.worker is None or self.worker.done():
            self.worker = asyncio.create_task(self._drain())
        return await asyncio.shield(reply)

    async def _drain(self) -> None:
        while self.waiting:
            batch, self.waiting = self.waiting, []
            try:
                results = iter(await asyncio.to_thread(self.work, [line for lines, _ in batch for line in lines]))
            except Exception as error:
                for _, reply in batch:
                    reply.set_exception(error)
            else:
                for lines, reply in batch:
                    reply.set_result(list(islice(results, len(lines))))
