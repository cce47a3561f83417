"""Runs and measures the commands that users run. Memory is read as Linux reports it."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from lrmt_jax.data.text import read_lines


class Measured(NamedTuple):
    output: str
    seconds: float
    processor: float  # seconds, over all cores
    peak: float  # GB


def corpus_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    for name in ("corpus", "source", "target"):
        parser.add_argument(name)
    return parser


def lrmt(python: str = sys.executable) -> str:
    return str(Path(python).with_name("lrmt"))


def train_arguments(args: argparse.Namespace, config: str, run: Path, settings: dict[str, Any]) -> list[Any]:
    settings = {"data.dir": args.corpus, "data.source": args.source, "data.target": args.target} | settings
    return ["train", "--config", config, "--workdir", run, *(f"--config.{k}={value}" for k, value in settings.items())]


def measure(command: list[Any], **options: Any) -> Measured:
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Measured(output, time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)


def resident(process: subprocess.Popen) -> float:
    """The GB that a running process holds now."""
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**30


def metrics(run: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in read_lines(run / "metrics.jsonl")]
