"""NICT's whole chain (Marie et al., 2019, Table 4): two teachers, their students, reranking and fine-tuning."""

import logging
from pathlib import Path
from typing import Any

from lrmt_jax.data.quotes import learn_quotes
from lrmt_jax.data.text import read_lines
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import distilling, teachers
from lrmt_jax.pipelines.chain import FEWEST_PAIRS, Chain, check_beams, select
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.fine_tuning import fine_tune
from lrmt_jax.pipelines.rows import Row, add_row, finish
from lrmt_jax.storage.run_folder import is_phrase_based

log = logging.getLogger(__name__)
STAGES = ("text", "teachers", "students", "evaluate")
# Shares of a budget, beside `distilling.COSTS`. Fine-tuning and reranking cost each student REST_COST, or more where
# the dev and test sets have over REST_BYTES of target text.
SINGLE_TEACHER_COST, REST_COST, REST_BYTES, MOST_REST_COST = 6.0, 3.0, 100_000, 12.0


def _check(chain: Chain) -> None:
    check_beams(config := chain.run.config)
    folders = {name: Path(name).expanduser() for name in config.teachers if name not in teachers.TRAINED_HERE}
    kinds = [is_phrase_based(folders[name]) if name in folders else name == "usmt" for name in config.teachers]
    if kinds != [False, True] or not all(teachers.is_two_way(run, *chain.languages) for run in folders.values()):
        raise UserError(f"--config.teachers of {config.name} must be unmt and then usmt, or finished runs of those")


def _fine_tune(chain: Chain, student: Path) -> Path:
    tuned = fine_tune(chain, distilling.student_config(chain), student, chain.corpus / "fine-tuning")
    used = f"{chain.counts['fine-tuning']:,} other dev pairs for fine-tuning"
    return distilling.label(tuned, [teachers.supervision_of(student), used])


def pipeline(run: Run) -> dict[str, Any] | None:
    config, names = run.config, [f"student-{number}" for number in range(1, run.config.pseudo.students + 1)]
    counts = select(run, divided=True)
    singles = {"student-of-unmt": SINGLE_TEACHER_COST, "student-of-usmt": SINGLE_TEACHER_COST}
    costs = distilling.teacher_costs(config) | singles | distilling.round_costs(config)
    scored = sum(path.stat().st_size for path in (run.folder / "text").glob("*.target"))
    rest = min(MOST_REST_COST, REST_COST * max(1, scored / REST_BYTES))
    costs |= dict.fromkeys(names, distilling.COSTS["student"]) | {"rest": rest * len(names)}
    chain = Chain(run, counts, costs)
    distilling.check(chain)
    if not run.begun:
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
    return finish(chain, rows, rows[-1], **teachers.warnings([unmt, usmt]))
