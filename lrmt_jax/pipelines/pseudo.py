"""Pseudo-supervised translation: one student of several teachers."""

import shutil
from typing import Any

from lrmt_jax.pipelines import distilling
from lrmt_jax.pipelines.chain import Chain, results_of, select
from lrmt_jax.pipelines.children import adopt
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.teachers import warnings
from lrmt_jax.pipelines.validation import evaluate

STAGES = ("text", "teachers", "evaluate")


def pipeline(run: Run) -> dict[str, Any] | None:
    config, counts = run.config, select(run)
    costs = distilling.teacher_costs(config) | distilling.round_costs(config)
    chain = Chain(run, counts, costs | {"student": 2 * distilling.COSTS["student"]})
    distilling.check(chain)
    if run.until == "text":
        return None

    run.commit()
    teachers = distilling.find_teachers(chain)
    if run.until == "teachers":
        return None

    taught = distilling.lessons(chain, teachers, asked=config.pseudo.pairs)
    student = distilling.student(chain, "student", distilling.further_rounds(chain, taught))
    adopt(student, run.folder)
    shutil.copyfile(student / "metrics.jsonl", run.folder / "metrics.jsonl")
    # Without a dev or test set, the student's own scores are on synthetic pairs.
    pairs = {lesson.teacher.name: lesson.count for lesson in taught}
    used = results_of(student)["supervision"]
    return evaluate(run.folder, student, supervision=used, synthetic_pairs=pairs, **warnings(teachers))
