"""Finds the parts of a corpus, in a corpus folder or where flags name them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lrmt_jax.data import tfds
from lrmt_jax.data.lexicon import LexiconFile
from lrmt_jax.data.memories import READERS
from lrmt_jax.data.monolingual import MonoFile
from lrmt_jax.data.pairs import CorpusFiles, PairFiles
from lrmt_jax.data.table import has_header, parse_columns
from lrmt_jax.data.text import COMPRESSIONS, format_suffix
from lrmt_jax.errors import UserError

__all__ = ["CorpusFiles", "NoPairs", "PairFiles", "find_corpus", "find_lexicon", "find_mono", "labels_in"]

_DELIMITED = ("tsv", "csv")
_TABLES = (*_DELIMITED, "xlsx", *(suffix[1:] for suffix in READERS))
_UNSUPPORTED = ("xls", "xlsm", "ods", "docx", "pdf", "json", "parquet", "zip", "tar", "tgz", "zst")
# Labels become parts of file names on any system, and commas separate them in flags.
_UNSAFE_LABEL = re.compile(r'[\x00-\x1f\x7f/\\<>:"|?*,]|^[.\s]|[.\s]$')
_MAX_LABEL_CHARACTERS = 50


@dataclass(frozen=True)
class NoPairs(PairFiles):
    """The training part of a corpus that needs none."""

    paths: tuple[Path, ...] = ()

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(())


def find_corpus(
    dir: str,
    source: str,
    target: str,
    helpers: Sequence[str] = (),
    train: str = "",
    dev: str = "",
    test: str = "",
    columns: str = "",
    encoding: str = "utf-8",
    *,
    parallel: bool = True,
    optional: bool = False,
    places: Mapping[str, str] | None = None,
) -> CorpusFiles:
    """Finds the files of a corpus.

    `train`, `dev` and `test` override the folder's parts. Each is a table, a prefix of aligned files, "file1,file2",
    or a data set, whose own splits then stand for the parts that are missing. `places` gives helpers in those forms.
    Unless the run needs `parallel` text, training pairs are only there to split a missing dev or test set off,
    or because they are `optional`.
    """
    _check_labels([("source", source), ("target", target), *(("helper", helper) for helper in helpers)])
    folder = Path(dir).expanduser()
    if dir and not os.path.isdir(folder):
        raise UserError(f"--config.data.dir={dir} is not a folder; a single table goes in --config.data.train.")
    if not dir and not train:
        raise UserError("No training text: give a corpus folder in --config.data.dir, or files in --config.data.train.")
    data_set = train.removeprefix(tfds.PREFIX).partition("@")[0] if train.startswith(tfds.PREFIX) else ""
    elsewhere = {
        x: (places or {}).get(x) or train * bool(data_set and not (dir and (folder / "helper").is_dir()))
        for x in helpers
    }
    if not dir and not all(elsewhere.values()):
        raise UserError("--config.data.helper needs --config.data.dir, a folder that has helper/train.* in it.")
    finder = _Finder(source, target, columns, encoding)

    def part(name: str, given: str) -> PairFiles | None:
        if given:
            return finder.given(name, given)
        found = finder.at(folder / name) if dir else None
        if not found and data_set and tfds.has_split(data_set, name):
            return finder.given(name, tfds.PREFIX + data_set)
        return found

    def helper(label: str) -> PairFiles:
        if place := elsewhere[label]:
            named = parse_columns(columns) if place == train else None
            own = replace(finder, source=label, columns=f"{label},{named[1]}" if named else "")
            return own.given("helper", place)
        return _find_helper(folder / "helper", label, finder, len(helpers) > 1)

    wanted = parallel or optional or not (part("dev", dev) and part("test", test))
    train_files = part("train", train) if wanted else None
    if train_files is None and parallel:
        raise finder.missing(folder / "train")
    helper_files = tuple(map(helper, helpers))
    return CorpusFiles(train_files or NoPairs(source, target), part("dev", dev), part("test", test), helper_files)


def find_mono(
    dir: str, languages: Sequence[str], encoding: str = "utf-8", *, required: bool = False
) -> dict[str, MonoFile]:
    """The files mono.LANGUAGE that the folder has."""
    folder = Path(dir).expanduser()
    paths = {label: _find_file(folder / "mono", [label]) for label in languages if dir}
    if required and (missing := " and ".join(f"mono.{label}" for label in languages if not paths.get(label))):
        raise UserError(f"The folder in --config.data.dir needs {missing}{_listing(folder) if dir else ''}.")
    return {label: MonoFile(path, encoding) for label, path in paths.items() if path}


def labels_in(folder: Path) -> list[str]:
    """The languages of a folder's aligned training files or, without those, of its other parts."""
    for part in ("train", "dev", "test", "mono"):
        names = (
            path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path for path in folder.glob(f"{part}.*")
        )
        if labels := sorted({path.name.partition(".")[2] for path in names} - {*_TABLES, *_UNSUPPORTED}):
            return labels
    return []


def find_lexicon(name: str, source: str, target: str, encoding: str = "utf-8") -> LexiconFile | None:
    path = Path(name).expanduser()
    if name and not os.path.isfile(path):
        raise UserError(f"--config.data.lexicon={name} is not a file.")
    return LexiconFile(path, source, target, encoding) if name else None


@dataclass(frozen=True)
class _Finder:
    """Looks for the files of one language pair."""

    source: str
    target: str
    columns: str
    encoding: str

    def files(self, *paths: Path) -> PairFiles:
        return PairFiles(self.source, self.target, paths, self.columns, self.encoding)

    def at(self, prefix: Path) -> PairFiles | None:
        """The pairs in PREFIX.SOURCE and PREFIX.TARGET, or in PREFIX.tsv; None if there is no such part."""
        source, target = _find_file(prefix, [self.source]), _find_file(prefix, [self.target])
        table = _find_file(prefix, self._formats(_DELIMITED))
        aligned = source or target
        if table and aligned:
            raise UserError(f"Both {table} and {aligned} exist; keep only the table or the aligned files.")
        if source and target:
            return self.files(source, target)
        if aligned:
            absent = f"{prefix}.{self.target if source else self.source}"
            raise UserError(f"{aligned} has no translation: {absent} is missing{_listing(prefix.parent)}.")
        # Plain text beside one of these was most likely exported from it.
        if table := table or _find_file(prefix, self._formats(_TABLES)):
            return self.files(table)
        if other := _find_file(prefix, self._formats(_UNSUPPORTED)):
            raise _unsupported(other)
        return None

    def given(self, part: str, value: str) -> PairFiles:
        """The pairs that a flag names."""
        if value.startswith(tfds.PREFIX):
            name, _, split = value.removeprefix(tfds.PREFIX).partition("@")
            split = split or tfds.SPLITS.get(part, "train")
            label = Path(f"{tfds.PREFIX}{name}@{split}")
            return tfds.DataSet(self.source, self.target, (label,), self.columns, name=name, split=split)
        path = Path(value).expanduser()
        if not os.path.isfile(path) and (files := self.at(path)):
            return files
        paths = [path] if os.path.isfile(path) else [Path(name.strip()).expanduser() for name in value.split(",")]
        flag = f"--config.data.{part}={value}"
        if len(paths) > 2:
            raise UserError(f"{flag} names {len(paths)} files; give one table, or the source's file and the target's.")
        for path in paths:
            if not os.path.isfile(path):  # A pipe won't do: the text is read more than once.
                prefix = f", nor the prefix of {path.name}.{self.source} and {path.name}.{self.target}"
                raise UserError(f"{flag}: {path} is not a file{prefix if len(paths) == 1 else ''}.")
            if format_suffix(path)[1:] in self._formats(_UNSUPPORTED):
                raise _unsupported(path)
        if len(paths) == 1 and format_suffix(paths[0])[1:] in self._formats(("sgm", "sgml")):
            raise UserError(f"{flag} holds one language; give the source's file and the target's, as FILE,FILE.")
        if len(paths) == 2 and format_suffix(paths[0])[1:] in set(self._formats(_TABLES)) - {*_DELIMITED, "xml"}:
            raise UserError(f"{flag}: such a file holds both languages; give one.")
        if len(paths) == 2 and paths[0].samefile(paths[1]):
            raise UserError(f"{flag} names one file twice; give the source's file and the target's.")
        if [format_suffix(path)[1:] for path in paths] == [self.target.lower(), self.source.lower()]:
            raise UserError(f"{flag} has the files the wrong way round; the source, {self.source}, comes first.")
        return self.files(*paths)

    def missing(self, prefix: Path) -> UserError:
        names = f"{prefix.name}.{self.source} and {prefix.name}.{self.target}, nor {prefix.name}.tsv"
        return UserError(f"{prefix.parent} has no {names}{_listing(prefix.parent)}.")

    def _formats(self, suffixes: Sequence[str]) -> list[str]:
        """The suffixes that mean a format here: a language may be labelled "po" or "csv"."""
        return [suffix for suffix in suffixes if suffix not in (self.source.lower(), self.target.lower())]


def _find_helper(folder: Path, helper: str, main: _Finder, several: bool) -> PairFiles:
    """A helper's pairs: with the target if there is such text, or else with the source."""
    has_own_folder = os.path.isdir(folder / helper)
    prefix = (folder / helper if has_own_folder else folder) / "train"
    finder = replace(main, source=helper, columns="")
    from_source = replace(main, target=helper, columns="")
    if table := _find_file(prefix, finder._formats(_DELIMITED)):
        if not has_header(table, (helper, main.target), main.encoding):
            if has_header(table, (main.source, helper), main.encoding):
                finder = from_source
            elif several and not has_own_folder:
                raise UserError(f"{table} serves several helpers, so its header must name {helper} and {main.target}.")
    elif not _find_file(prefix, [main.target]) and _find_file(prefix, [main.source]):
        finder = from_source
    if files := finder.at(prefix):
        return files
    raise finder.missing(prefix)


def _find_file(prefix: Path, suffixes: Sequence[str]) -> Path | None:
    """The one file PREFIX.SUFFIX, compressed or not. A broken link counts, so that reading it gives an error."""
    paths = (Path(f"{prefix}.{suffix}{compression}") for suffix in suffixes for compression in ("", *COMPRESSIONS))
    found = [path for path in paths if os.path.lexists(path)]
    if len(found) > 1:
        raise UserError(f"Both {found[0]} and {found[1]} exist; keep only one.")
    return found[0] if found else None


def _check_labels(labels: Sequence[tuple[str, str]]) -> None:
    seen: dict[str, str] = {}
    for role, label in labels:
        flag = f"--config.data.{role}"
        if not label:
            raise UserError(f"{flag} is empty; give a language label, such as cs.")
        if _UNSAFE_LABEL.search(label) or len(label) > _MAX_LABEL_CHARACTERS:
            raise UserError(f"{flag}={label!r} can't be part of a file name; use a short label, such as pt-BR.")
        if label.casefold() in seen:  # Some file systems ignore case.
            raise UserError(f"{seen[label.casefold()]} and {flag} both name {label}; each needs its own label.")
        seen[label.casefold()] = flag


def _unsupported(path: Path) -> UserError:
    return UserError(
        f"{path}: {format_suffix(path)} files are not supported; save it as xlsx, TSV, CSV or aligned text."
    )


def _listing(folder: Path) -> str:
    """What is there instead, so that a wrong label or a typo shows."""
    names = sorted(path.name for path in folder.glob("[!.]*"))
    return f" (the folder holds {', '.join(names[:12])}{', …' if len(names) > 12 else ''})" if names else ""
