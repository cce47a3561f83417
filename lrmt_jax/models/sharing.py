"""Weight sharing as data: a spec is a list of shell patterns over parameter paths.

A parameter is shared when the last pattern that matches it has no leading `!`. The parameters of all tasks are
then held as `{"shared": tree, task: tree, ...}`.
"""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from lrmt_jax.errors import UserError
from lrmt_jax.models.layers import Params

SHARED = "shared"


def is_shared(path: str, spec: Sequence[str]) -> bool:
    matches = [pattern for pattern in spec if fnmatchcase(path, pattern.removeprefix("!"))]
    return bool(matches) and not matches[-1].startswith("!")


def check_patterns(spec: Sequence[str], paths: Collection[str], kind: str) -> None:
    for pattern in spec:
        if not any(fnmatchcase(path, pattern.removeprefix("!")) for path in paths):
            roots = ", ".join(sorted({path.split("/")[0] for path in paths}))
            raise UserError(f"the {kind} pattern {pattern!r} matches no parameter; their paths start with {roots}")


def split(params: Mapping[str, Params], spec: Sequence[str]) -> dict[str, Params]:
    """Splits each task's whole parameters into parts. The shared part takes the first task's values."""
    first = next(iter(params.values()))
    check_patterns(spec, first, "sharing")
    shared = {path: value for path, value in first.items() if is_shared(path, spec)}
    private = {task: {path: v for path, v in own.items() if path not in shared} for task, own in params.items()}
    return {SHARED: shared, **private}


def assemble(parts: Mapping[str, Params], task: str) -> Params:
    return parts[SHARED] | parts[task]
