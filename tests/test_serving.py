import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
from test_runs import SAVED

from lrmt_jax import Translator
from lrmt_jax.data.text import read_lines
from lrmt_jax.serving.batcher import Batcher

RUN = SAVED / "format-1-smt"


@pytest.fixture(scope="module")
def ask():
    command = [sys.executable, "-c", "import lrmt_jax.cli as cli; cli.main()", "serve", RUN, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().split()[2].removeprefix("http://")

        def ask(body, path="/translate", **headers):
            connection = HTTPConnection(address)
            connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"} | headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

        try:
            assert address.startswith("127.0.0.1:")
            yield ask
        finally:
            server.terminate()


def test_each_client_gets_its_own_lines(ask):
    texts = [[line, "", f"<script>{i}"] for i, line in enumerate(read_lines(RUN / "test.source"))]
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda lines: json.loads(ask(json.dumps({"text": "\r\n".join(lines)}))[1]), texts)
    translator = Translator.load(RUN)
    for lines, reply in zip(texts, replies, strict=True):
        assert [line["text"] for line in reply["lines"]] == translator.translate(lines)
        assert reply["lines"][0]["text"] not in reply["lines"][0]["alternatives"]
    assert "<h1>vi → en</h1>" in ask(None, "/")[1]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        *((body, {}, 400) for body in ("{", "[]", "{}", '{"text": 1}', '{"text": "\\ud800"}', b"\xff", "[" * 5000)),
        (json.dumps({"text": "a" * 100_000}), {}, 413),
        (json.dumps({"text": "\n" * 500}), {}, 413),
        ('{"text": "a"}', {"Content-Type": "text/plain"}, 415),
        ('{"text": "a"}', {"Host": "elsewhere.example"}, 400),
    ],
    ids=range(11),
)
def test_bad_requests(ask, body, headers, status):
    assert ask(body, **headers)[0] == status


def test_waiting_requests_share_a_batch_and_a_fault_ends_only_its_own():
    batches = []

    def work(lines):
        batches.append(lines)
        return [int(line) for line in lines]

    async def clients():
        batcher = Batcher(work)
        with pytest.raises(ValueError):
            await batcher(["x"])
        return await asyncio.gather(batcher(["1", "2"]), batcher([]), batcher(["3"]))

    assert asyncio.run(clients()) == [[1, 2], [], [3]] and batches == [["x"], ["1", "2", "3"]]
