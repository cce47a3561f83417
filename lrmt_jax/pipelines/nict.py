"""NICT's whole chain (Marie et al., 2019, Table 4): two teachers, their students, reranking and fine-tuning."""

import logging
import math
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.quotes import learn_quotes
from lrmt_jax.data.text import read_lines
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import distilling, sizing, teachers
from lrmt_jax.pipelines.chain import Chain, select
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.rows import Row, add_row, finish
from lrmt_jax.pipelines.validation import supervision
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.run_folder import is_phrase_based
from lrmt_jax.translator import MAX_BEAM

log = logging.getLogger(__name__)
STAGES = ("text", "teachers", "students", "evaluate")
FEWEST_PAIRS = 15  # in a dev set that is divided
# Shares of a budget, beside `distilling.COSTS`. The rest is for each student's reranking and fine-tuning.
SINGLE_TEACHER_COST, REST_COST = 6.0, 4.0


def held_out(most: int, pairs: int) -> int:
    """How many of a dev set's first pairs no model trains on."""
    return pairs if pairs < FEWEST_PAIRS else most if pairs >= 2 * most else pairs // 3


def _check(chain: Chain) -> None:
    config = chain.run.config
    if not config.reranking.beams or not all(
        str(n).isdecimal() and 0 < int(n) <= MAX_BEAM for n in config.reranking.beams
    ):
        raise UserError(f"--config.reranking.beams must be whole numbers from 1 to {MAX_BEAM}, with commas between")
    kinds = [
        name == "usmt" or (name != "unmt" and is_phrase_based(Path(name).expanduser())) for name in config.teachers
    ]
    if kinds != [False, True] or not all(distilling.is_two_way(chain, run) for run in teachers.given(config)):
        raise UserError(f"--config.teachers of {config.name} must be unmt and then usmt, or finished runs of those")


def _fine_tune(chain: Chain, student: Path) -> Path:
    config, parent = distilling.student_config(chain), ConfigDict(read_json(student / "config.json"))
    settings, pairs = config.fine_tuning, chain.corpus / "fine-tuning"
    tokens = Path(f"{pairs}.{config.data.target}").stat().st_size / sizing.BYTES_PER_TOKEN
    steps = math.ceil(settings.epochs * tokens / settings.batch_tokens)
    config.update(init_from=str(student), seed=parent.seed)
    config.data.train, config.model.dropout = str(pairs), parent.model.dropout
    config.train.update(
        steps=steps, validate_every=math.ceil(steps / 5), batch_tokens=settings.batch_tokens, accumulate=1
    )
    config.optimizer.update(learning_rate=settings.rate * parent.optimizer.learning_rate)
    config.optimizer.update(schedule="linear", warmup=steps // 10)
    used = supervision(other_dev_pairs_for_fine_tuning=chain.counts["fine-tuning"]).replace(
        "fine tuning", "fine-tuning"
    )
    tuned = chain.launch(f"{student.name}-fine-tuned", config, timed=False)
    return distilling.label(tuned, [teachers.supervision_of(student), used])


def pipeline(run: Run) -> dict[str, Any] | None:
    config, names = run.config, [f"student-{number}" for number in range(1, run.config.pseudo.students + 1)]
    counts = select(run, partial(held_out, config.reranking.pairs))
    singles = {"student-of-unmt": SINGLE_TEACHER_COST, "student-of-usmt": SINGLE_TEACHER_COST}
    costs = distilling.teacher_costs(config) | singles | distilling.round_costs(config)
    costs |= dict.fromkeys(names, distilling.COSTS["student"]) | {"rest": REST_COST * len(names)}
    chain = Chain(run, counts, costs)
    distilling.check(config, counts)
    _check(chain)
    if not counts["fine-tuning"]:
        log.warning(f"Reranking and fine-tuning need a dev set of {FEWEST_PAIRS} pairs, so their rows are left out.")
    if run.until == "text":
        return None

    run.commit()
    unmt, usmt = distilling.find_teachers(chain)
    rows = [add_row(chain, 1, Row("UNMT", [unmt], [unmt])), add_row(chain, 2, Row("USMT", [usmt], [usmt]))]
    if run.until == "teachers":
        return None

    def add(number: int, row: Row) -> None:
        rows.append(add_row(chain, number, row))

    taught = distilling.lessons(chain, [unmt, usmt], asked=config.pseudo.pairs)
    for number, name, lesson in zip((3, 4), singles, taught, strict=True):
        add(number, Row(f"Student of {name[-4:].upper()}", [distilling.student(chain, name, [lesson])]))
    merged = distilling.further_rounds(chain, taught)
    students = [distilling.student(chain, name, merged, seed=i) for i, name in enumerate(names)]
    add(5, Row("Student of both", students[:1]))
    add(6, Row("Ensemble", students))
    if run.until == "students":
        return None

    quotes = learn_quotes(read_lines(chain.corpus / f"mono.{config.data.target}"), config.data.target)
    if counts["fine-tuning"]:
        add(7, Row("Reranked", students, phrase_based=[usmt]))
        tuned = [_fine_tune(chain, student) for student in students]
        add(8, Row("Fine-tuned", tuned))
        add(9, Row("Fine-tuned, quotes fixed", tuned, quotes=quotes))
        add(10, Row("Fine-tuned, reranked, quotes fixed", tuned, phrase_based=[usmt], quotes=quotes))
    else:
        add(9, Row("Ensemble, quotes fixed", students, quotes=quotes))
    return finish(chain, rows, rows[-1], **distilling.warnings([unmt, usmt]))
