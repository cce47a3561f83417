"""Times `lrmt serve` with one client and with many, each sending a line at a time, and checks every reply."""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice

from lrmt_jax import Translator
from lrmt_jax.data.text import read_lines


def client(address: str, expected: dict[str, str], seconds: float, number: int) -> Counter[str]:
    connection, deadline, fates = HTTPConnection(address), time.monotonic() + seconds, Counter[str]()
    for line in islice(cycle(expected), 61 * number, None):
        connection.request("POST", "/translate", json.dumps({"text": line}), {"Content-Type": "application/json"})
        reply = connection.getresponse()
        lines = json.load(reply).get("lines")
        fates["errors" if reply.status != 200 else "right" if lines[0]["text"] == expected[line] else "different"] += 1
        if time.monotonic() > deadline:
            break
    return fates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("text", help="a file of sentences")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    lines = list(read_lines(args.text))
    expected = dict(zip(lines, Translator.load(args.run).translate(lines), strict=True))
    command = [sys.executable, "-c", "import lrmt_jax.cli as cli; cli.main()", "serve", args.run, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[2].removeprefix("http://")
            # The first two rounds compile the shapes.
            for count, seconds in ((args.clients, 15), (1, 5), (1, args.seconds / 3), (args.clients, args.seconds)):
                with ThreadPoolExecutor(count) as pool:
                    fates = sum(pool.map(partial(client, address, expected, seconds), range(count)), Counter())
                print(f"{count} clients for {seconds:.0f} s: {fates.total() / seconds:.0f} lines/s, {dict(fates)}")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
