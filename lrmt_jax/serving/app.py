"""The web application."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Route

from lrmt_jax.metrics.confidence import assess
from lrmt_jax.serving.batcher import Batcher

MOST_BYTES, MOST_LINES = 100_000, 500
CHOICES = 4  # translations of each line, at most


def _translate(translator: Any, lines: list[str]) -> list[dict[str, Any]]:
    # More than the beam would widen it, and the best would no longer be what `lrmt translate` gives.
    count = min(CHOICES, getattr(translator.description, "beam", CHOICES))
    choices = [list(dict.fromkeys(t.text for t in row)) for row in translator.nbest(lines, count)]
    assessments = assess(translator, lines, [texts[0] for texts in choices])
    return [
        {"text": best, **assessment._asdict(), "alternatives": others}
        for (best, *others), assessment in zip(choices, assessments, strict=True)
    ]


def _refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status)


def make_app(translator: Any, hosts: Sequence[str]) -> Starlette:
    """It answers only under the names in `hosts`."""
    batcher = Batcher(partial(_translate, translator))
    template = Environment(loader=PackageLoader("lrmt_jax.serving", ""), autoescape=True).get_template("page.html")
    page = template.render(source=translator.description.source, target=translator.description.target)

    async def translate(request: Request) -> JSONResponse:
        # A foreign page can't send this type without the leave that is never given here.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return _refusal(415, "send Content-Type: application/json")
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_BYTES:
                return _refusal(413, f"a request may have {MOST_BYTES:,} bytes: use lrmt translate for more")
        try:
            lines = json.loads(body)["text"].encode().decode().replace("\r\n", "\n").split("\n")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return _refusal(400, 'send {"text": "…"} in UTF-8')
        if len(lines) > MOST_LINES:
            return _refusal(413, f"a request may have {MOST_LINES} lines: use lrmt translate for more")
        return JSONResponse({"lines": await batcher(lines)})

    routes = [Route("/", lambda _: HTMLResponse(page)), Route("/translate", translate, methods=["POST"])]
    return Starlette(routes=routes, middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)])
