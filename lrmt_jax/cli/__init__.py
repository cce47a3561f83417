"""The `lrmt` command: flags to a function call. Heavy imports wait until a command needs them."""

import argparse
import errno
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from lrmt_jax.cli import check, convert, evaluate, score, serve, train, translate
from lrmt_jax.cli import map as map_command
from lrmt_jax.cli.process import prepare_process
from lrmt_jax.errors import Stopped, UserError

COMMANDS = {
    "check": check,
    "train": train,
    "translate": translate,
    "score": score,
    "evaluate": evaluate,
    "convert": convert,
    "serve": serve,
    "map": map_command,
}
MEMORY_ADVICE = {
    "train": "lower --config.train.batch_tokens or --config.model.width, in a new --workdir",
    "translate": "lower --beam or --nbest, or take one row of a table with --system",
    "map": "lower --limit",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="lrmt", description="Machine translation with little or no parallel text.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        summary = module.__doc__
        module.add_arguments(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    args, rest = parser.parse_known_args(argv)
    if rest and args.command != "train":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.settings = rest
    return args


def _fail(message: object, status: int = 1) -> int:
    print("error:", *str(message).splitlines(), file=sys.stderr)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(argv)
    prepare_process()
    try:
        COMMANDS[args.command].main(args)
        sys.stdout.flush()
    except UserError as error:
        return _fail(error, 143 if isinstance(error, Stopped) else 1)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        flag = "--workdir" if args.command == "train" else "--output"
        return _fail(
            f"the disk is full: free some space and run the command again, or change {flag}" if full else error
        )
    except KeyboardInterrupt:
        return _fail("interrupted" + ("; the same command resumes the run" if args.command == "train" else ""), 130)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "out of memory" not in str(error).lower():
            raise
        return _fail(f"out of memory: {MEMORY_ADVICE.get(args.command, 'close other programs, or give smaller files')}")
    return 0
