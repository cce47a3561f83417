"""The stage that gives embedding tables their first values: skip-gram vectors, mapped into one space."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lrmt_jax.data.corpus import open_corpus
from lrmt_jax.data.monolingual import select_mono
from lrmt_jax.data.text import read_lines
from lrmt_jax.data.vocabulary import EOS, Vocabulary, load_vocabulary
from lrmt_jax.embeddings.alignment import link_counts, mutual_pairs, through_pivot
from lrmt_jax.embeddings.mapping import METHODS, map_spaces
from lrmt_jax.embeddings.transforms import normalize
from lrmt_jax.embeddings.vectors import learn_vectors
from lrmt_jax.models.layers import Params
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.preparation import SIDES, Tasks, read_part
from lrmt_jax.pipelines.vocabularies import by_table
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)
Table = tuple[str, str]  # The first (task, side) that an embedding table serves.
FEWEST_SEEDS = 25
OWN_WEIGHT = 1.0  # of a word's mapped vector against its translations', in links


def _vocabulary(run: Run, table: Table) -> Vocabulary:
    return load_vocabulary(run.folder / "encode" / "-".join(table))


def learn_table(run: Run, table: Table, files: Sequence[Path], width: int) -> np.ndarray:
    """A row for each id, of length 1; of zeros if the text lacks that piece."""
    settings, vocabulary = run.config.vectors, _vocabulary(run, table)
    lines = [line for file in files for line in islice(read_lines(file), settings.lines)]
    np.random.default_rng(run.config.seed).shuffle(lines)
    sentences = [[vocabulary.pieces[i] for i in (*ids, EOS)] for ids in vocabulary.encode(lines)]
    options = {key: settings[key] for key in ("kind", "window", "epochs")}
    vectors = learn_vectors(lambda: sentences, width=width, min_count=1, seed=run.config.seed, **options)
    ids, matrix = {piece: i for i, piece in enumerate(vocabulary.pieces)}, np.zeros((len(vocabulary), width), "f")
    matrix[[ids[word] for word in vectors.words]] = normalize(vectors.matrix, ("unit", "centre", "unit"))
    return matrix


def _links(run: Run, task: str, common: str) -> sparse.csr_array:
    """[the task's own language, the common one]. A word list counts as sentences, each seen twice."""
    corpus, vocabularies = open_corpus(run.folder / "encode" / task), [_vocabulary(run, (task, side)) for side in SIDES]

    def sentences() -> Iterator[Any]:
        for n in np.random.default_rng(0).permutation(corpus.pairs):
            yield [np.array(side.tokens[side.offsets[n] : side.offsets[n + 1]]) for side in corpus]

    shape = len(vocabularies[0]), len(vocabularies[1])
    links = link_counts(sentences(), shape)
    if task == "train" and (entries := list(run.corpus.lexicon or ())):
        words = (vocabulary.encode(side) for vocabulary, side in zip(vocabularies, zip(*entries), strict=True))  # noqa: B905
        links += 2 * link_counts(zip(*words, strict=True), shape)
    return links if common == "target" else links.T.tocsr()


def _map(run: Run, table: Table, own: np.ndarray, hub: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """`own` in the space of `hub`."""
    rows, columns = (np.flatnonzero(matrix.any(axis=1)) for matrix in (own, hub))
    pairs, mapped = mutual_pairs(links[rows][:, columns]), own.copy()
    log.info(f"{table[0]}: the {table[1]}'s vectors are mapped from {len(pairs):,} seed pairs")
    if len(pairs) < FEWEST_SEEDS:
        log.warning("That is too few for a mapping: try more text, or --config.data.lexicon, in a new --workdir.")
    if len(pairs):
        mapped[rows] = map_spaces(own[rows], hub[columns], pairs, METHODS[run.config.vectors.mapping])[0]
    return mapped


def _work(run: Run, tasks: Tasks, groups: Mapping[Table, Sequence[Table]], width: int, folder: Path) -> dict[str, Any]:
    settings, counts = run.config.vectors, {}
    held_out = [line for part in ("dev", "test") for pair in read_part(run.folder, part) for line in pair]
    for language, file in run.corpus.mono.items():
        counts[language] = select_mono(file, held_out, folder / f"mono.{language}", settings.lines)
        log.info(f"mono.{language}: " + "; ".join(f"{fate}: {count:,}" for fate, count in counts[language].items()))

    def learn(table: Table) -> np.ndarray:
        languages = dict.fromkeys(getattr(tasks.files[task], side) for task, side in groups[table])
        texts = (run.folder / "text" / ".".join(served) for served in groups[table])
        return learn_table(run, table, [*texts, *(folder / f"mono.{x}" for x in languages if x in counts)], width)

    # The tables that are mapped: those of one language, whose task has the common table on its other side.
    common = next(table for table, group in groups.items() if ("train", tasks.common) in group)
    own = [table for table in groups if table != common and (table[0], tasks.common) in groups[common]]
    own = own if settings.mapping != "none" else []
    hub = own.pop(1) if settings.space == "helper" and len(own) > 1 else common
    needed = [table for table in groups if settings.target or table[1] == "source" or table in (hub, *own)]
    with ThreadPoolExecutor() as pool:  # gensim is repeatable with one worker, so each table gets one.
        matrices = dict(zip(needed, pool.map(learn, needed), strict=True))
    pivot = None if hub == common else _links(run, hub[0], tasks.common)
    for table in own:
        links = sum(_links(run, task, tasks.common) for task, side in groups[table] if side != tasks.common)
        links = links if pivot is None else through_pivot(links, pivot)
        matrices[table] = _map(run, table, matrices[table], matrices[hub], links)
        if settings.translations:
            matrices[table] = normalize(OWN_WEIGHT * matrices[table] + links @ matrices[hub])
    for table, matrix in matrices.items():
        np.save(folder / f"{'-'.join(table)}.npy", matrix)
    for language in counts:
        (folder / f"mono.{language}").unlink()
    return counts


def start_from_vectors(run: Run, tasks: Tasks, inputs: Any, params: Mapping[str, Params]) -> None:
    """Writes the vectors into each task's tables, in place. A piece without one keeps its random row."""
    config, folder, joint = run.config, run.folder / "vectors", run.config.model.tie == "all"
    groups = {group[0]: group for group in by_table(list(tasks.files), tasks.spec, joint)}
    paths = {side: "embedding/table" if joint else f"{side}_embedding/table" for side in SIDES}
    width = params["train"][paths["source"]].shape[1]
    stage(folder, [inputs, config.vectors.to_dict(), width], partial(_work, run, tasks, groups, width))
    for table, group in groups.items():
        for task, side in group:
            if config.vectors.target or side == "source":
                matrix = np.load(folder / f"{'-'.join(table)}.npy")
                np.copyto(params[task][paths[side]], matrix, where=matrix.any(axis=1, keepdims=True))
