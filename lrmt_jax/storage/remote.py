"""Run folders at a URL, such as gs://bucket/run. All work is done on a local copy, where locks and memory maps work.

An upload ends with a list of the files that it covers. So one that was cut short reads like a run that was killed.
"""

import hashlib
import json
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import fsspec

from lrmt_jax.errors import UserError
from lrmt_jax.machine import cache_folder
from lrmt_jax.storage.files import write_json

log = logging.getLogger(__name__)
LISTING = "lrmt-files.json"
MARKERS = ("done.json", "results.json")  # They vouch for other files, so they go up after those.
BULKY = ("train", "encode", "synthetic", "vectors")  # Only training reads these.
Stamps = dict[str, list[int]]  # each file's size and time of change
_mirrors: list["Mirror"] = []


class Unreachable(UserError):
    """It may pass."""


def is_remote(name: str | os.PathLike) -> bool:
    return isinstance(name, str) and "://" in name


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        package = "gcsfs" if url.startswith(("gs:", "gcs:")) else f"a further package ({error})"
        raise UserError(f"{url} needs {package}: install it with pip") from None
    except UserError:
        raise
    except Exception as error:  # Each file system has errors of its own.
        raise Unreachable(f"can't use {url}: {error!r}") from error


class Mirror:
    def __init__(self, url: str, purpose: str) -> None:
        self.url, self.busy = url.rstrip("/"), threading.Lock()
        self.folder = cache_folder() / purpose / hashlib.sha256(self.url.encode()).hexdigest()[:16]
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.lock = filelock.FileLock(self.folder.with_suffix(".lock"))
        with _reaching(url):
            self.system, self.root = fsspec.url_to_fs(self.url, use_listings_cache=False)
        self.listed: Stamps | None = None
        self.known: Stamps = {}
        self.noted = self.folder / ".known.json"  # Inside, so that a deleted copy can't pass for deleted files.

    def _local(self) -> Stamps:
        stamps = {}
        for path in self.folder.rglob("[!.]*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    stamps[path.relative_to(self.folder).as_posix()] = [path.stat().st_size, path.stat().st_mtime_ns]
        return stamps

    def _listing(self) -> Stamps | None:
        try:
            return json.loads(self.system.cat_file(f"{self.root}/{LISTING}"))
        except FileNotFoundError:
            return None

    def _found(self) -> Stamps:
        """For a folder that another tool has uploaded. Whatever the store says of a file stands for its time."""
        files: dict[str, Any] = self.system.find(self.root, detail=True)
        return {
            path.removeprefix(self.root + "/"): [own["size"], int(fsspec.utils.tokenize(own)[:14], 16)]
            for path, own in files.items()
            if path != self.root and not path.endswith("/") and not Path(path).name.startswith(".")
        }

    def look(self) -> None:
        with _reaching(self.url):
            self.listed = self._listing()
            self.known = self.listed or self._found()

    @property
    def is_ahead(self) -> bool:
        """Whether no other machine has uploaded since this copy was in step, so that any difference is unsent work."""
        return self.noted.exists() and json.loads(self.noted.read_bytes()) == self.known

    def pull(self, without: tuple[str, ...] = ()) -> None:
        self.noted.unlink(missing_ok=True)
        with _reaching(self.url):
            local = self._local()
            for name in local.keys() - self.known.keys():
                (self.folder / name).unlink()
            for folder in sorted(filter(Path.is_dir, self.folder.rglob("*")), reverse=True):
                with suppress(OSError):  # Orbax would take an empty one for a checkpoint.
                    folder.rmdir()
            for name, stamp in self.known.items():
                path = self.folder / name
                if not path.resolve().is_relative_to(self.folder.resolve()):
                    raise UserError(f"{self.url}/{LISTING} names a file outside its folder")
                if local.get(name) != stamp and set(Path(name).parts[:-1]).isdisjoint(without):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    self.system.get_file(f"{self.root}/{name}", str(path))
                    os.utime(path, ns=(stamp[1], stamp[1]))
        write_json(self.noted, self.known)

    def _put(self, name: str, path: Path) -> None:
        """A bucket shows an object only when it is whole. A disk needs a rename for that."""
        place, on_disk = f"{self.root}/{name}", "file" in self.system.protocol
        if on_disk:
            self.system.makedirs(place.rpartition("/")[0], exist_ok=True)
        self.system.put_file(str(path), place + ".draft" * on_disk)
        if on_disk:
            self.system.mv(place + ".draft", place)

    def _list(self, stamps: Stamps) -> None:
        write_json(draft := self.folder / f".{LISTING}", stamps)
        self._put(LISTING, draft)
        draft.replace(self.noted)
        self.known = self.listed = stamps

    def push(self) -> None:
        with self.busy, _reaching(self.url):
            if (local := self._local()) == self.known:
                return
            if self._listing() != self.listed:
                raise UserError(f"{self.url} is in use by another command: wait for it, or use another --workdir")
            stale = self.known.keys() - local.keys()
            # Files are replaced in place, so a marker that no longer holds must go first.
            if void := {name for name, own in self.known.items() if name.endswith(MARKERS) and local.get(name) != own}:
                self._list({name: own for name, own in self.known.items() if name not in void})
            for name in sorted(local, key=lambda name: (name != "run.json", name.endswith(MARKERS))):
                if local[name] != self.known.get(name):
                    self._put(name, self.folder / name)
            self._list(local)
            for name in stale:
                with suppress(FileNotFoundError):
                    self.system.rm_file(f"{self.root}/{name}")


def local_copy(name: str | os.PathLike, whole: bool = False) -> Path:
    """A folder to read. Unless it is wanted `whole`, a remote run comes without what only its training needs."""
    if not is_remote(name):
        return Path(name).expanduser()
    mirror = Mirror(str(name), "copies")
    with mirror.lock:
        mirror.look()
        if not mirror.known:
            raise UserError(f"there is no folder with files at {name}")
        mirror.pull(() if whole else BULKY)
    return mirror.folder


@contextmanager
def working_copy(name: str | os.PathLike) -> Iterator[Path]:
    """A folder to write. A remote one is brought up to date by `push`, and at the end."""
    if not is_remote(name):
        yield Path(name).expanduser()
        return
    mirror = Mirror(str(name), "runs")
    try:
        mirror.lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"{name} is in use by another command: wait for it, or use another --workdir") from None
    try:
        mirror.look()
        if mirror.known and "run.json" not in mirror.known:
            raise UserError(f"{name} holds other files, and is not a run folder: use another --workdir")
        if not mirror.is_ahead:
            mirror.pull()
        _mirrors.append(mirror)
        try:
            yield mirror.folder
            mirror.push()
        finally:
            _mirrors.remove(mirror)
    finally:
        mirror.lock.release()


def push() -> None:
    for mirror in _mirrors:
        try:
            mirror.push()
        except Unreachable as error:
            log.warning(f"The run goes on in {mirror.folder}, and its next save tries again: {error}")
