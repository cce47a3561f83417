"""A phrase-based system as Moses keeps it: a moses.ini, a phrase table, a reordering table and an ARPA file."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lrmt_jax.convert.folders import check_new
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.data.tokeniser import Tokeniser, tokeniser_of_words
from lrmt_jax.errors import UserError
from lrmt_jax.smt.arpa import read_arpa, write_arpa
from lrmt_jax.smt.decoder import Search
from lrmt_jax.smt.moses import finite_number, named_values, read_table, write_table
from lrmt_jax.smt.options import FEATURES
from lrmt_jax.smt.system import System
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.run_folder import write_record

INI = "moses.ini"
TABLE, MODEL, REORDERING = "TranslationModel0", "LM0", "LexicalReordering0"
# Moses's kinds of feature, and what each is among ours.
KINDS = {
    "PhraseDictionaryMemory": TABLE,
    "LexicalReordering": REORDERING,
    **dict.fromkeys(("KENLM", "SRILM", "IRSTLM"), MODEL),
    **{kind: f"{kind}0" for kind in ("Distortion", "WordPenalty", "PhrasePenalty", "UnknownWordPenalty")},
}
ORIENTATIONS = "wbe-msd-bidirectional-fe-allff"


def to_moses(system: System, folder: Path) -> None:
    _make_new(folder)
    write_table(folder / "phrase-table", system.table, folder / "reordering-table")
    write_arpa(folder / "model.arpa", system.language_model)
    system.source.save(folder / "source.json")
    system.target.save(folder / "target.json")
    write_json(folder / "search.json", {"stand_ins": system.stand_ins, "search": asdict(system.search)})
    write_lines(folder / INI, _ini_lines(system))


def _ini_lines(system: System) -> Iterator[str]:
    factors, lexicalised = "input-factor=0 output-factor=0", bool(system.table.reordering.size)
    yield f"[input-factors]\n0\n\n[mapping]\n0 T 0\n\n[distortion-limit]\n{system.search.distortion}\n\n[feature]"
    yield "UnknownWordPenalty\nWordPenalty\nPhrasePenalty\nDistortion"
    limit = f"table-limit={system.search.options}"
    yield f"PhraseDictionaryMemory name={TABLE} num-features=4 path=phrase-table {factors} {limit}"
    if lexicalised:
        yield f"LexicalReordering name={REORDERING} num-features=6 type={ORIENTATIONS} path=reordering-table {factors}"
    yield f"KENLM name={MODEL} factor=0 path=model.arpa order={len(system.language_model.ngrams.trie.levels())}"
    yield "\n[weight]"
    yield from (line for line in named_values(system.weights, 17) if lexicalised or not line.startswith(REORDERING))


def from_moses(path: Path, run: Path, source: str = "", target: str = "", encoding: str = "utf-8") -> None:
    """Makes a run folder from a moses.ini, or from the folder that holds one."""
    ini = path / INI if path.is_dir() else path
    features, weights, distortion = _read_ini(ini, encoding)
    saved = [ini.parent / f"{name}.json" for name in ("source", "target", "search")]
    exported = all(map(Path.is_file, saved))
    if not (exported or (source and target)):
        raise UserError(f"{ini} doesn't say what its languages are: name them with --source and --target")
    paths = {name: ini.parent / features[name]["path"] for name in (TABLE, MODEL, REORDERING) if name in features}
    _make_new(run)
    table, model = read_table(paths[TABLE], paths.get(REORDERING), encoding), read_arpa(paths[MODEL], encoding)
    settings: dict[str, Any] = {"stand_ins": False, "search": {}}  # Moses copies unknown words.
    if exported:
        (first, second), settings = map(Tokeniser.load, saved[:2]), read_json(saved[2])
    else:
        first, second = tokeniser_of_words(table.translatable_words(), source), tokeniser_of_words(model.words, target)
    limits = {"options": int(features[TABLE].get("table-limit", 20)) or 1000, "distortion": distortion}
    System(first, second, table, model, weights, Search(**settings["search"] | limits), settings["stand_ins"]).save(
        run / "model"
    )
    write_json(run / "config.json", {"name": INI, "data": {"source": first.language, "target": second.language}})
    write_record(run, request={"name": INI}, data={})


def _read_ini(ini: Path, encoding: str) -> tuple[dict[str, Mapping[str, str]], tuple[float, ...], int]:
    """Each feature's arguments, the weights, and the distortion limit."""
    features: dict[str, Mapping[str, str]] = {}
    given: dict[str, tuple[str, list[str]]] = {}
    section, distortion = "", Search.distortion
    for number, line in enumerate(read_lines(ini, encoding, "--encoding"), 1):
        place, (first, *rest) = f"{ini}, line {number}", line.split() or ["#"]
        if first.startswith("#"):
            continue
        if first.startswith("["):
            section = first
        elif section == "[distortion-limit]":
            limit = int(finite_number(place, first))
            distortion = limit if limit >= 0 else 1000  # Moses writes -1 for none.
        elif section == "[feature]":
            arguments = dict(field.partition("=")[::2] for field in rest)
            _check_feature(place, first, arguments, features)
            features[KINDS[first]] = arguments
        elif section == "[weight]":
            given[first.removesuffix("=")] = place, rest
    if not {TABLE, MODEL} <= features.keys():
        raise UserError(f"{ini} is not a moses.ini with PhraseDictionaryMemory and KENLM lines under [feature]")
    weights: list[float] = []
    for name, defaults in FEATURES.items():
        place, values = given.pop(features.get(name, {}).get("name", name), ("", list(map(str, defaults))))
        if len(values) != len(defaults):
            raise UserError(f"{place}: expected {len(defaults)} weight(s), not {len(values)}")
        weights += [finite_number(place, value) for value in values]
    for name, (place, _) in given.items():
        raise UserError(f"{place}: {name} is not one of the features")
    return features, tuple(weights), distortion


def _check_feature(place: str, kind: str, arguments: Mapping[str, str], earlier: Mapping[str, object]) -> None:
    if kind not in KINDS or KINDS[kind] in earlier:
        raise UserError(f"{place}: {kind} is not supported here; the features are one each of {', '.join(KINDS)}")
    if KINDS[kind] in (TABLE, MODEL, REORDERING) and not arguments.get("path"):
        raise UserError(f"{place}: {kind} needs a path=")
    if "msd-bidirectional-fe" not in arguments.get("type", ORIENTATIONS):
        raise UserError(f"{place}: the only type of reordering is {ORIENTATIONS}")
    if not arguments.get("table-limit", "0").isdecimal():
        raise UserError(f"{place}: table-limit must be a whole number")


def _make_new(folder: Path) -> None:
    check_new(folder)
    folder.mkdir(parents=True, exist_ok=True)
