"""Train a system, or resume its run."""

import argparse
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lrmt_jax.cli.tables import print_comparison
from lrmt_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        help="best, transformer, sd, se, smt, usmt, unmt, nict, …, or a .py file; a variant follows a colon: sd:paper",
    )
    parser.add_argument("--workdir", help="the run folder, or a gs:// URL (default: runs/CONFIG-SOURCE-TARGET)")
    parser.add_argument(
        "--until",
        default="evaluate",
        metavar="STAGE",
        help="stop after a stage, such as text, encode or train; a wrong name lists the config's own",
    )
    parser.epilog = (
        "Any setting can be changed with --config.NAME=VALUE, as in --config.data.dir=corpus --config.data.source=cs "
        "--config.data.target=en --config.data.helper=fr --config.minutes=10. configs/base.py lists them all."
    )


def _settings(flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    rest = iter(flags)
    for flag in rest:
        if not flag.startswith("--config."):
            raise UserError(f"unrecognized argument {flag} (see lrmt train --help)")
        key, equals, value = flag.removeprefix("--config.").partition("=")
        if not equals and (value := next(rest, "--")).startswith("--"):
            raise UserError(f"{flag} needs a value, as in {flag}=VALUE")
        yield key, value


def _other_rows(results: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    names = {"reverse": "the opposite direction", "start": "before back-translation", "teacher": "the teacher"}
    rows = [
        (f"{row['name']}, {names['reverse']}", row["reverse"]) for row in results.get("systems", ()) if "reverse" in row
    ]
    return iter(rows or [(name, results[key]) for key, name in names.items() if key in results])


def main(args: argparse.Namespace) -> None:
    started = time.monotonic()
    from lrmt_jax.pipelines.settings import load_config, override

    config = load_config(args.config)
    for key, value in _settings(args.settings):
        override(config, key, value)

    from lrmt_jax.cluster.team import is_first
    from lrmt_jax.pipelines.preparation import uses_sample
    from lrmt_jax.pipelines.runner import default_workdir, run
    from lrmt_jax.storage.remote import is_remote

    workdir = args.workdir or str(default_workdir(config))
    results = run(config, workdir, args.until, started=started)
    if not is_first():
        return
    if results is None:
        print(f"Stopped after the {args.until} stage. The same command without --until goes on.")
        return
    for row in results.get("rounds", ()):
        figures = "".join(f"{part} BLEU {row[part]['bleu']:.1f}  " for part in ("dev", "test") if row[part])
        print(f"round {row['round']}: {figures}copied {row['copy_rate']:.0%}")
    for part in ("dev", "test"):
        name, scores = f"{part} (synthetic sample)" if uses_sample(config) else part, results[part]
        if scores and "systems" in results:
            print(f"{name}:")
            print_comparison([system[part] for system in results["systems"]], legend=part == "test")
            continue
        figures = f"BLEU {scores['bleu']:.1f}  chrF++ {scores['chrf']:.1f}" if scores else "no held-out pairs to score"
        print(f"{name}: {figures}")
    for name, row in _other_rows(results):
        if figures := "  ".join(f"{part} BLEU {row[part]['bleu']:.1f}" for part in ("dev", "test") if row.get(part)):
            print(f"{name}: {figures}")
    for name, gain in results.get("ingredients", {}).items():
        print(f"Dev BLEU from {name}: {gain:+.1f}")
    if "supervision" in results:
        print(f"Parallel text used: {results['supervision']}")
    if results.get("mapping", {}).get("failed"):
        print("The mapping of word vectors seems to have failed, so expect little of the translations.")
    for fault in results.get("weak_teachers", ()):
        print(f"A teacher is of little use, {fault}.")
    if "collapse" in results:
        print(f"The model has collapsed: {results['collapse']}.")
    if "failure" in results:
        raise UserError(results["failure"])
    if "best" in results:
        print(f"The folder translates as {results['best']}, which has the best dev BLEU.")
    if is_remote(workdir) or (Path(workdir).expanduser() / "report.html").exists():
        print(f"Read the report: {workdir.rstrip('/')}/report.html")
    print(f"Translate with: lrmt translate {shlex.quote(workdir)} < input.txt > output.txt")
