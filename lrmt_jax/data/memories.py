"""Sentence pairs from files that say which language each text is in: TMX, XLIFF, PO, JSON Lines and WMT's XML."""

import html
import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lrmt_jax.data.table import LANGUAGE_TAG, OPTION, ROLE_NAMES
from lrmt_jax.data.text import format_suffix, open_binary, read_lines
from lrmt_jax.errors import UserError

logger = logging.getLogger(__name__)
Unit = tuple[int, Mapping[str, Any]]  # its line, and its texts by the name of their language or role
UNNAMED = "(unnamed)"  # the other language of a file that names only one
_CODES = {"bpt", "ept", "it", "ph", "ut", "x"}  # They hold the original document's markup, and not its text.
_BREAK = re.compile(r"\b(lb|br|tab|par)\b|[\n\t]", re.I)  # a code that stands for a space
_UNFINISHED = ("new", "initial", "needs-", "rejected")
_CHARSET = r"charset=(?!CHARSET)([\w-]+)"
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def _elements(path: Path, *tags: str) -> Iterator[Any]:
    """Streams them, in any namespace. The file names its own encoding, and no entity or address in it is followed."""
    from lxml import etree

    try:
        with open_binary(path) as file:
            for _, element in etree.iterparse(file, tag=[f"{{*}}{tag}" for tag in tags], resolve_entities=False):
                yield element
                element.clear()
    except etree.XMLSyntaxError as error:
        raise UserError(f"{path}, line {error.lineno or 1}: bad XML ({error.msg}); export it again.") from None


def _text(element: Any) -> str:
    def parts(own: Any) -> Iterator[str]:
        yield own.text or ""
        for child in own:
            if not isinstance(child.tag, str):  # A comment, or an entity of a DTD that is not read.
                yield html.unescape(child.text) if (child.text or "").startswith("&") and hasattr(child, "name") else ""
            elif child.tag.rpartition("}")[2] not in _CODES:
                yield from parts(child)
            elif _BREAK.search(" ".join([*child.attrib.values(), child.text or ""])):
                yield " "
            yield child.tail or ""

    return "" if element is None else "".join(parts(element))


def _bilingual(languages: Sequence[str | None], source: str, target: str) -> dict[str, str]:
    """By role and, if the file names either, by language."""
    named = {name or UNNAMED: text for name, text in zip(languages, (source, target), strict=True) if any(languages)}
    return named | {"source": source, "target": target}


def _tmx(path: Path, _: str) -> Iterator[Unit]:
    for unit in _elements(path, "tu"):
        variants = [
            (tuv.get(_XML_LANG) or tuv.get("lang", ""), _text(tuv.find("{*}seg"))) for tuv in unit.iter("{*}tuv")
        ]
        yield unit.sourceline, dict(reversed(variants))  # Of two in one language, the first counts.


def _xliff(path: Path, _: str) -> Iterator[Unit]:
    for unit in _elements(path, "trans-unit", "segment"):  # of versions 1 and 2
        source, target = unit.find("{*}source"), unit.find("{*}target")
        around = {key: value for element in [unit, *unit.iterancestors()][::-1] for key, value in element.items()}
        languages = [
            around.get(old) or around.get(new) or (None if side is None else side.get(_XML_LANG))
            for old, new, side in (("source-language", "srcLang", source), ("target-language", "trgLang", target))
        ]
        finished = target is not None and not target.get("state", unit.get("state", "")).startswith(_UNFINISHED)
        if around.get("translate") != "no" and around.get("restype") != "x-gettext-domain-header":
            yield unit.sourceline, _bilingual(languages, _text(source), _text(target) if finished else "")


def _po(path: Path, encoding: str) -> Iterator[Unit]:
    from translate.storage.pypo import pofile

    # The library decodes the header itself as UTF-8, whatever charset that names.
    with open_binary(path) as file:
        named = re.search(_CHARSET.encode(), file.read(1 << 16))
    text = "\n".join(read_lines(path, named[1].decode() if named else encoding, "the header's charset"))
    try:
        catalogue = pofile.parsestring(re.sub(_CHARSET, "charset=UTF-8", text, count=1).encode())
    except ValueError as error:
        raise UserError(f"{path}: bad PO ({error}); check it with msgfmt.") from None
    header = catalogue.parseheader()
    language = header.get("Language")
    original = header.get("X-Source-Language") or (None if language else "en")
    for unit in catalogue.units:
        if unit.istranslatable():  # Of plural forms, the first.
            yield 0, _bilingual((original, language), str(unit.source), str(unit.target) * unit.istranslated())


def _json_lines(path: Path, encoding: str) -> Iterator[Unit]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False, parse_constant=lambda _: None)  # pandas writes NaN for a blank.
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(f"{path}, line {number}: not a JSON object; JSON Lines has one whole object on each line.")
        yield number, record["translation"] if isinstance(record.get("translation"), dict) else record


def _wmt(path: Path, _: str) -> Iterator[Unit]:
    for document in _elements(path, "doc"):
        units: dict[str, dict[str, str]] = {}
        for side in document.iterchildren("{*}src", "{*}ref"):
            for segment in side.iter("{*}seg"):  # Of several references, the first.
                units.setdefault(segment.get("id"), {}).setdefault(side.get("lang", ""), _text(segment))
        yield from ((document.sourceline, texts) for texts in units.values())


READERS: dict[str, Callable[[Path, str], Iterator[Unit]]] = {
    ".tmx": _tmx,
    ".xlf": _xliff,
    ".xliff": _xliff,
    ".sdlxliff": _xliff,
    ".mqxliff": _xliff,
    ".po": _po,
    ".jsonl": _json_lines,
    ".xml": _wmt,
}


def _tag(name: str) -> str:
    return name.strip().casefold().replace("_", "-")


@dataclass(frozen=True)
class Memory:
    """A unit that lacks one of the languages, or whose translation is unfinished, has a blank side."""

    path: Path
    names: tuple[str, str]
    encoding: str

    def __iter__(self) -> Iterator[tuple[str, str]]:
        seen, chosen, found = dict[str, None](), dict[tuple[str, ...], Any](), False
        for line, texts in READERS[format_suffix(self.path)](self.path, self.encoding):
            if (keys := tuple(texts)) not in chosen:
                chosen[keys], seen = self._choose(keys, line), seen | dict.fromkeys(keys)
            found |= None not in chosen[keys]
            source, target = (self._sentence(texts.get(key), line) for key in chosen[keys])
            yield source, target
        if not found:
            advice = f"it has {', '.join(list(seen)[:12])}: name two of those in {OPTION}=NAME,NAME"
            advice = advice if seen else "one that holds a single language goes with the other's, as FILE,FILE"
            raise UserError(f"{self.path} has no text in both {' and '.join(self.names)}; {advice}.")

    def _choose(self, keys: tuple[str, ...], line: int) -> list[str | None]:
        found = [self._match(name, keys, line) for name in self.names]
        if found[0] is not None and found[0] == found[1]:  # One variety can't stand for two.
            found = [
                key if _tag(key or "") == _tag(name) else None for key, name in zip(found, self.names, strict=True)
            ]
        if found.count(None) == 1 and UNNAMED in keys:
            logger.warning(
                "%s names one language; the other is taken for %s.", self.path, self.names[found.index(None)]
            )
            return [key or UNNAMED for key in found]
        roles = (pair for pair in ROLE_NAMES if set(pair) <= set(keys) and None in found)
        # Two languages that are named, and are not the wanted ones, are no match by their roles.
        return list(next(roles, found)) if format_suffix(self.path) == ".jsonl" or len(keys) == 2 else found

    def _match(self, name: str, keys: tuple[str, ...], line: int) -> str | None:
        """The same tag, or else the only one that is broader or narrower: en-GB for en, and en for en-GB."""
        tags, wanted = {_tag(key): key for key in keys}, _tag(name)
        near = [key for tag, key in tags.items() if tag.startswith(f"{wanted}-") or wanted.startswith(f"{tag}-")]
        if format_suffix(self.path) == ".jsonl":  # There, en_len is a note on the text.
            near = [key for key in near if LANGUAGE_TAG.fullmatch(key)]
        if wanted not in tags and len(near) > 1:
            raise UserError(
                f"{self.path}, line {line}: {name} could be {' or '.join(near)}; choose in {OPTION}=NAME,NAME."
            )
        return tags.get(wanted, next(iter(near), None))

    def _sentence(self, value: Any, line: int) -> str:
        """A line break inside it is layout."""
        text = "" if value is None else str(value)
        if isinstance(value, list | dict) or "\0" in text or text.encode(errors="ignore").decode() != text:
            raise UserError(f"{self.path}, line {line}: {text[:40]!r} is not a sentence; check {OPTION}.")
        return " ".join(part.strip(" \t") for part in text.replace("\r\n", "\n").split("\n")).strip(" ")
