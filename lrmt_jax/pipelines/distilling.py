"""Teachers, their translations of monolingual text, and the students of those (Marie et al., 2019, section 3.3)."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ml_collections import ConfigDict

from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import induction, teachers, unmt
from lrmt_jax.pipelines.chain import Chain, results_of
from lrmt_jax.pipelines.children import copy_system
from lrmt_jax.pipelines.synthesis import spread, synthesise, teachers_beam
from lrmt_jax.pipelines.teachers import TRAINED_HERE, supervision_of, together
from lrmt_jax.pipelines.validation import supervision
from lrmt_jax.storage.files import write_json
from lrmt_jax.storage.run_folder import stage

# Shares of a budget. The synthesis is all teachers' translating, which takes as long as it takes.
COSTS = {"usmt": 8.0, "unmt": 20.0, "synthesis": 3.0, "student": 12.0}


@dataclasses.dataclass(frozen=True)
class Lesson:
    """Some of one language's real lines, with a teacher's translations of them."""

    teacher: Path
    language: str
    count: int
    shift: float = 0.0  # within the gap between two chosen lines, so that teachers get different ones

    def pairs(self, chain: Chain, source: str) -> Iterator[tuple[str, str]]:
        total, folder = chain.counts[f"mono.{self.language}"], chain.run.folder / "synthetic"
        lines = spread(read_lines(chain.corpus / f"mono.{self.language}"), total, self.count, self.shift)
        beam, name = teachers_beam(chain.run.config, self.teacher), f"{self.teacher.name}-{self.language}"
        pairs = synthesise(folder / name, lines, self.teacher, self.language, beam, [self.count, self.shift])
        return (pair[::-1] for pair in pairs) if self.language == source else pairs


def check(chain: Chain) -> None:
    """What would otherwise show only after the first teacher has been trained."""
    config, counts = chain.run.config, chain.counts
    names, numbers = config.teachers, [*config.pseudo.pairs]
    if not names or len(set(names)) < len(names):
        raise UserError("--config.teachers must name usmt, unmt or run folders, each once")
    if numbers and not (len(numbers) == len(names) and all(str(n).isdecimal() and int(n) for n in numbers)):
        raise UserError(f"--config.pseudo.pairs needs a whole number above 0 for each of the {len(names)} teachers")
    if "unmt" in names:
        unmt.check(chain.config("unmt"))
    induction.check(config, counts["dev"])
    languages = chain.languages
    for folder in () if chain.run.begun else teachers.given(config):
        language = languages[teachers.translates(folder, *languages[::-1])]
        if not counts[f"mono.{language}"]:
            raise UserError(f"the teacher {folder} needs text in mono.{language}, in --config.data.dir")


def teacher_costs(config: ConfigDict) -> dict[str, float]:
    return {name: COSTS[name] for name in TRAINED_HERE if name in config.teachers} | {"synthesis": COSTS["synthesis"]}


def round_costs(config: ConfigDict) -> dict[str, float]:
    rounds = range(1, config.pseudo.rounds + 1)
    return {f"round-{number}{way}": COSTS["student"] for number in rounds for way in ("", "-reverse")}


def find_teachers(chain: Chain) -> list[Path]:
    """Each in `systems/`, in the order of the config. `unmt` warms up on the first other one that goes both ways."""
    names, found = chain.run.config.teachers, {}

    def copy(origin: Path, folder: Path) -> None:
        copy_system(origin, folder)
        write_json(folder / "results.json", {"supervision": supervision_of(origin)} | teachers.warnings([origin]))

    for number, name in enumerate(names, 1):
        if name not in TRAINED_HERE:
            found[name] = chain.run.folder / "systems" / f"teacher-{number}"
            stage(found[name], None, partial(copy, Path(name).expanduser()))
    if "usmt" in names:
        found["usmt"] = chain.launch("usmt", chain.config("usmt"))
    if "unmt" in names:
        config = chain.config("unmt")
        config.size_limit = chain.size_limit("unmt")
        if "phrases" in config.unmt.start:
            config.teachers = tuple(
                str(folder) for folder in found.values() if teachers.is_two_way(folder, *chain.languages)
            )[:1]
        found["unmt"] = chain.launch("unmt", config)
    return [found[name] for name in names]


def lessons(chain: Chain, folders: Sequence[Path], reverse: bool = False, asked: Sequence[int] = ()) -> list[Lesson]:
    """Real targets, or real sources for a teacher that can only go forward. Too little text lowers all counts alike."""
    way = chain.languages[::-1] if reverse else chain.languages
    languages = [way[teachers.translates(folder, *way[::-1])] for folder in folders]
    totals = [chain.counts[f"mono.{language}"] for language in languages]
    if not all(totals):
        raise UserError(f"a further round needs mono.{way[0]} and mono.{way[1]} in --config.data.dir")
    counts = [int(count) for count in asked] or [min(total, chain.run.config.warm_up.sentences) for total in totals]
    scale = min(1, *(total / count for total, count in zip(totals, counts, strict=True)))
    return [
        Lesson(folder, language, max(1, round(scale * count)), i / len(folders))
        for i, (folder, language, count) in enumerate(zip(folders, languages, counts, strict=True))
    ]


def student_config(chain: Chain, reverse: bool = False) -> ConfigDict:
    config = chain.config("pseudo", reverse)
    config.update(pipeline="supervised", teachers=())
    config.monolingual.update(masked_lm=0.0, denoising=0.0, back_translation=0.0)  # They are the teacher's settings.
    config.vectors.kind = "none"
    config.size_limit = chain.size_limit(next(name for name in reversed([*chain.costs]) if name.startswith("student")))
    return config


def label(folder: Path, labels: Sequence[str]) -> Path:
    """A supervised run can't know that its pairs were synthetic."""
    write_json(folder / "results.json", results_of(folder) | {"supervision": together(labels)})
    return folder


def student(chain: Chain, name: str, taught: Sequence[Lesson], reverse: bool = False, seed: int = 0) -> Path:
    """A larger budget continues it, unless it is a round's, whose translations have been used."""
    config = student_config(chain, reverse)
    languages = config.data.source, config.data.target
    folder = (
        chain.run.folder / "synthetic" / "+".join([*(lesson.teacher.name for lesson in taught), "to", languages[1]])
    )

    def merge(_: Path) -> None:
        for i, language in enumerate(languages):
            pairs = (pair for lesson in taught for pair in lesson.pairs(chain, languages[0]))
            write_lines(folder / f"train.{language}", (pair[i] for pair in pairs))

    stage(folder, [lesson.count for lesson in taught], merge)
    config.seed, config.data.train = config.seed + seed, str(folder / "train")
    chosen = supervision(dev_pairs_for_choosing_the_weights=chain.counts["dev"])
    trained = chain.launch(name, config, continues=name not in round_costs(config))
    return label(trained, [*(supervision_of(lesson.teacher) for lesson in taught), chosen])


def further_rounds(chain: Chain, taught: Sequence[Lesson]) -> Sequence[Lesson]:
    """In each, a student teaches one of the opposite direction, whose translations replace the teachers'."""
    for number in range(1, chain.run.config.pseudo.rounds + 1):
        forward = student(chain, f"round-{number}", taught)
        backward = student(chain, f"round-{number}-reverse", lessons(chain, [forward], reverse=True), reverse=True)
        taught = lessons(chain, [backward])
    return taught
