"""The one training loop: steps, validation, early stopping, and checkpoints that resume exactly."""

import dataclasses
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lrmt_jax.console import training_progress
from lrmt_jax.data.batches import Stream, mix
from lrmt_jax.errors import UserError
from lrmt_jax.models.layers import Params
from lrmt_jax.models.sharing import SHARED
from lrmt_jax.storage.checkpoints import Checkpoints
from lrmt_jax.storage.journal import Journal
from lrmt_jax.training.budget import Budget
from lrmt_jax.training.objectives import Objective
from lrmt_jax.training.optimizers import OptimizerConfig
from lrmt_jax.training.schedules import Plan, Schedule
from lrmt_jax.training.step import Part, init_part, make_mesh, place_batch, train_step

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    """What to train, and for how long. The first stream's task is the one that is validated and kept."""

    objectives: Mapping[str, Objective]  # by task
    streams: Sequence[Stream]
    optimizer: OptimizerConfig
    schedule: Schedule
    seed: int
    steps: int | None
    minutes: float | None
    patience: int  # validations without a gain before the run winds down; 0 for no limit
    validate: Callable[[Params], tuple[float, dict[str, float]]]  # to a score to maximise, and figures to log
    keep: Callable[[Params], None]  # gets the best weights so far, at each checkpoint
    validate_every: int
    checkpoint_every: int
    log_every: int
    validation_cost: float  # in steps
    closing_cost: float  # of what follows training, in steps


@dataclasses.dataclass
class Progress:
    """With the arrays, all that a checkpoint needs."""

    step: int = 0
    target_tokens: int = 0
    best_score: float | None = None
    best_step: int = 0
    stalls: int = 0
    plan: Plan | None = None
    planned_for: Sequence[Any] = ()  # the job's steps and minutes
    timed: bool = False  # whether the minutes are in the plan yet

    def __post_init__(self) -> None:
        self.plan = Plan(*self.plan) if self.plan else None

    @property
    def done(self) -> bool:
        return self.plan is not None and self.step >= self.plan.total


def _compile(job: Job, mesh: Mesh, parts: dict[str, Part]) -> float:
    """Compiles every shape now, side by side, so that no timed step includes it. Returns the seconds it took."""
    started = time.monotonic()
    with ThreadPoolExecutor() as pool:
        compiling = {}
        for stream in job.streams:
            objective, batch = job.objectives[stream.task], place_batch(stream.batch(0, job.seed), mesh)
            arguments = parts[SHARED], parts[stream.task], batch, 0.0, job.seed, 0
            key = objective, tuple(x.shape for x in jax.tree.leaves(arguments[:3]))
            if key not in compiling:
                compiling[key] = pool.submit(train_step.lower(objective, job.optimizer, mesh, *arguments).compile)
        for future in compiling.values():
            future.result()
    return time.monotonic() - started


def _steps(job: Job, mesh: Mesh, parts: dict[str, Part], progress: Progress) -> Iterator[dict[str, float]]:
    """Updates `parts` and `progress` until the plan ends, and yields each step's sums."""
    batches = ((task, place_batch(batch, mesh)) for task, batch in mix(job.streams, job.seed, progress.step))
    task, batch = next(batches)
    while not progress.done:
        step, started = progress.step + 1, time.monotonic()
        rate = job.schedule.rate(step, progress.plan)
        parts[SHARED], parts[task], sums = train_step(
            job.objectives[task], job.optimizer, mesh, parts[SHARED], parts[task], batch, rate, job.seed, step
        )
        task, batch = next(batches)  # while the device works
        sums = {name: value.item() for name, value in jax.device_get(sums).items()}
        if not math.isfinite(sums["loss"] + sums["norm"]):
            raise UserError(
                f"the loss turned NaN or infinite at step {step}; any earlier checkpoint is intact: "
                "try a lower --config.optimizer.learning_rate in a new --workdir"
            )
        progress.step, progress.target_tokens = step, progress.target_tokens + sums["tokens"]
        yield sums | {"seconds": time.monotonic() - started, "steps": 1}


def _validate(job: Job, weights: Params, progress: Progress) -> dict[str, float]:
    score, figures = job.validate(weights)
    if progress.best_score is None or score >= progress.best_score:
        progress.best_step = progress.step
    if progress.best_score is None or score > progress.best_score:
        progress.best_score, progress.stalls = score, 0
    else:
        progress.stalls += 1
    if job.patience and progress.stalls == job.patience:
        progress.plan, progress.timed = job.schedule.plan_to_stop(progress.step, progress.plan), True
        log.info(f"No gain in {job.patience} validations: training ends at step {progress.plan.total}.")
    return figures


def train(job: Job, params: Mapping[str, Params], checkpoints: Checkpoints, journal: Journal) -> Progress:
    """Trains from the last checkpoint or, if there is none, from `params`, which are split into parts."""
    mesh, main = make_mesh(), job.streams[0].task
    replicated = NamedSharding(mesh, PartitionSpec())
    parts = {name: init_part(jax.device_put(part, replicated), job.optimizer) for name, part in params.items()}

    def weights() -> Params:
        return jax.tree.map(np.array, parts[SHARED].weights | parts[main].weights)

    best, progress = weights(), Progress(**checkpoints.progress() or {})
    if progress.step:
        parts, best = checkpoints.restore((parts, best))
        log.info(f"Resuming after step {progress.step}.")
    journal.rewind(progress.step)
    if progress.planned_for != [job.steps, job.minutes]:
        progress.plan = job.schedule.plan(progress.step, job.steps) if job.steps else None
        progress.planned_for, progress.timed, progress.stalls = [job.steps, job.minutes], not job.minutes, 0

    compile_seconds = 0 if progress.done else _compile(job, mesh, parts)
    budget = Budget(
        60 * (job.minutes or 0), job.validation_cost / job.validate_every, job.closing_cost, compile_seconds
    )
    window: Counter[str] = Counter()
    with training_progress() as report:
        for sums in _steps(job, mesh, parts, progress):
            step, save = progress.step, progress.step % job.checkpoint_every == 0
            if not progress.timed and (left := budget.steps_left(sums["seconds"], journal.seconds())) is not None:
                if not progress.plan or step + left < progress.plan.total:
                    progress.plan = job.schedule.plan(step, step + left)
                progress.timed = save = True
            validating = step % job.validate_every == 0 or progress.done
            window.update(sums)
            if step == 1 or step % job.log_every == 0 or save or validating:
                line: dict[str, Any] = {"loss": window["loss"] / window["tokens"]}
                total, pace = progress.plan and progress.plan.total, window["seconds"] / window["steps"]
                remaining = (total - step) * pace * (1 + budget.overhead) if total else None
                if not progress.timed:
                    remaining = max(0, min(remaining or math.inf, budget.deadline - journal.seconds()))
                report(step, total or None, line["loss"], window["tokens"] / window["seconds"], remaining)
                line["learning_rate"] = job.schedule.rate(step, progress.plan)
                if validating:
                    current = weights()
                    line["dev"] = _validate(job, current, progress)
                    best = current if progress.best_step == step else best
                journal.write(step, target_tokens=progress.target_tokens, **line)
                window.clear()
            if save or validating:
                best = weights() if progress.best_score is None else best
                checkpoints.save((parts, best), dataclasses.asdict(progress))
                job.keep(best)
    job.keep(best)  # A kill may have come between the last checkpoint and this.
    return progress
