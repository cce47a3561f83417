"""Serve a page to translate on, and a JSON endpoint."""

import argparse
import ipaddress
import socket

from lrmt_jax.cli.streams import add_model_arguments, load_translator
from lrmt_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run folder; several form an ensemble")
    parser.add_argument("--host", default="127.0.0.1", help="anyone who can reach it may translate (default: loopback)")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    add_model_arguments(parser)


def main(args: argparse.Namespace) -> None:
    try:
        import uvicorn

        from lrmt_jax.serving.app import make_app
    except ModuleNotFoundError as error:
        raise UserError(f"serving needs {error.name}: pip install httptools starlette uvicorn") from None
    translator = load_translator(args)
    try:
        listener = socket.create_server((args.host, args.port))
    except (OSError, OverflowError) as error:
        raise UserError(f"can't listen on {args.host}:{args.port} ({error}): choose another --host or --port") from None
    with listener:
        address, port = listener.getsockname()
        # Under any other name, a request to loopback comes from a foreign page that has rebound its DNS name.
        hosts = [args.host, address, "localhost"] if ipaddress.ip_address(address).is_loopback else ["*"]
        translator.translate(["a"])  # It compiles.
        print(f"Translating at http://{address}:{port} until Ctrl+C", flush=True)
        uvicorn.Server(uvicorn.Config(make_app(translator, hosts), log_level="warning")).run([listener])
