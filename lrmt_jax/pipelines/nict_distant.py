"""NICT's Table 6, in both directions: what a supervised mapping, and then a student, add for distant languages."""

from typing import Any

from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import distilling, induction
from lrmt_jax.pipelines.chain import Chain, select
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.rows import Row, add_row, finish
from lrmt_jax.pipelines.teachers import warnings
from lrmt_jax.pipelines.validation import supervision

STAGES = ("text", "teachers", "evaluate")
WAYS = {"": False, "-reverse": True}


def pipeline(run: Run) -> dict[str, Any] | None:
    config, counts = run.config, select(run, divided=True)
    if not (counts["dev"] or run.corpus.lexicon):
        raise UserError(f"{config.name} supervises a mapping, so it needs a dev set or --config.data.lexicon")
    induction.check(config, dev_pairs=1)
    if run.until == "text":
        return None

    run.commit()
    networks = [kind + way for kind in ("student", *["supervised"] * bool(counts["pairs"])) for way in WAYS]
    costs = dict.fromkeys(("usmt", "usmt-supervised"), distilling.COSTS["usmt"])
    chain = Chain(run, counts, costs | dict.fromkeys(networks, distilling.COSTS["student"]) | {"rest": 2.0})
    unaided, aided = chain.config("usmt"), chain.config("usmt")
    unaided.data.lexicon, unaided.usmt.dev_lexicon = "", False
    aided.usmt.update(dev_lexicon=counts["dev"] > 0, mapping=config.usmt.supervised_mapping, seed_words="none")
    if counts["fine-tuning"]:  # The rows are compared on the rest, which gives no lexicon and no weights.
        unaided.data.dev = aided.data.dev = str(chain.corpus / "fine-tuning")
    first, teacher = chain.launch("usmt", unaided), chain.launch("usmt-supervised", aided)
    rows = [add_row(chain, 1, Row("USMT, unsupervised mapping", [first], [first]))]
    rows.append(add_row(chain, 2, Row("USMT, supervised mapping", [teacher], [teacher])))
    if run.until == "teachers":
        return None

    forward, backward = (
        distilling.student(chain, f"student{way}", distilling.lessons(chain, [teacher], reverse), reverse)
        for way, reverse in WAYS.items()
    )
    rows.append(add_row(chain, 3, Row("Student of row 2", [forward], [backward])))
    if counts["pairs"]:
        used = supervision(training_pairs=counts["pairs"], dev_pairs_for_choosing_the_weights=counts["dev"])
        trained = []
        for way, reverse in WAYS.items():
            supervised = distilling.student_config(chain, reverse)
            supervised.data.train = str(chain.corpus / "pairs")
            trained.append(distilling.label(chain.launch(f"supervised{way}", supervised, continues=True), [used]))
        rows.append(add_row(chain, 4, Row("Supervised", trained[:1], trained[1:])))
    best = max(reversed(rows), key=lambda row: (row["dev"] or {}).get("bleu", 0))
    return finish(chain, rows, best, **warnings([teacher]), **{"best": best["runs"][0]} if counts["dev"] else {})
