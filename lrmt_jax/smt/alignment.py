"""Word alignment through sil-thot: both directions, joined by grow-diag-final-and."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from thot import alignment as thot

from lrmt_jax.errors import UserError
from lrmt_jax.smt.arrays import Tokens
from lrmt_jax.smt.compiled import on_all_cores

Pair = tuple[Tokens, Tokens]
SWEEPS = np.array([1, 1, 4])  # of eflomal's three models, in proportion


@dataclass(frozen=True)
class Aligner:
    method: str = "eflomal"  # or "ibm4", which is what mgiza does
    stem: int = 5  # Words are aligned by this many letters, in lower case; 0 takes them as they are.
    effort: float = 1.0  # scales eflomal's number of sweeps

    def __post_init__(self) -> None:
        if self.method not in ("eflomal", "ibm4"):
            raise UserError(f"Unknown aligner {self.method!r}: choose eflomal or ibm4.")


def align(pairs: Sequence[Pair], aligner: Aligner, seed: int) -> list[np.ndarray]:
    """Each pair's links, as rows of (source position, target position). No sentence may be empty."""
    sides = [[_stems(pair[side], aligner.stem) for pair in pairs] for side in (0, 1)]
    forward, backward = on_all_cores(lambda order: _one_way(order[0], order[1], aligner, seed), [sides, sides[::-1]])
    for matrix, other in zip(forward, backward, strict=True):
        other.transpose()
        matrix.grow_diag_final_and(other)
    return [np.argwhere(matrix.to_numpy()) for matrix in forward]


def _stems(tokens: Tokens, letters: int) -> Tokens:
    return [token[:letters].lower() for token in tokens] if letters else tokens


def _one_way(sources: Sequence[Tokens], targets: Sequence[Tokens], aligner: Aligner, seed: int) -> list[Any]:
    model: Any = thot.EflomalAlignmentModel() if aligner.method == "eflomal" else thot.Ibm1AlignmentModel()
    for source, target in zip(sources, targets, strict=True):
        model.add_sentence_pair(source, target)
    if aligner.method == "ibm4":
        for successor, passes in (
            (thot.HmmAlignmentModel, 5),
            (thot.Ibm3AlignmentModel, 5),
            (thot.Ibm4AlignmentModel, 3),
        ):
            _train(model, passes)
            model = successor(model)
        _train(model, 3)
        return [matrix for _, matrix in model.get_best_alignments(sources, targets)]
    # A sampler needs fewer sweeps over more text.
    sweeps = np.clip(np.round(aligner.effort * 1200 / len(sources) ** 0.5), 1, 50).astype(int) * SWEEPS
    model.seed, model.num_samplers, model.deterministic = seed % 2**31, 1, True
    model.auto_iterations, model.emit_training_alignments = False, True
    model.set_iterations(*sweeps.tolist())
    _train(model, sweeps.sum())
    return [model.get_training_alignment(i)[1] for i in range(len(sources))]


def _train(model: Any, passes: int) -> None:
    model.start_training()
    for _ in range(passes):
        model.train()
    model.end_training()
