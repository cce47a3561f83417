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
from jax.sharding import Mesh

from lrmt_jax.console import Report, training_progress
from lrmt_jax.data.batches import Stream, mix
from lrmt_jax.errors import UserError
from lrmt_jax.models.layers import Params
from lrmt_jax.models.sharing import SHARED, assemble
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

    objectives: Mapping[tuple[str, str], Objective]  # by a stream's task and objective
    streams: Sequence[Stream]
    optimizer: OptimizerConfig
    schedule: Schedule
    seed: int
    steps: int | None
    minutes: float | None
    patience: int  # validations without a gain before the run winds down; 0 for no limit
    validate: Callable[[Params], tuple[float, dict[str, Any]]]  # to a score to maximise, and figures to log
    keep: Callable[[Params], None]  # gets the best weights so far, at each checkpoint
    validate_every: int
    checkpoint_every: int
    log_every: int
    validation_cost: float  # in steps
    closing_cost: float  # of what follows training, in validations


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
            objective = job.objectives[stream.task, stream.objective]
            batch = place_batch(stream.batch(0, job.seed), mesh)
            arguments = parts[SHARED], parts[stream.task], batch, 0.0, job.seed, 0, 1.0
            key = objective, tuple(x.shape for x in jax.tree.leaves(arguments[:3]))
            if key not in compiling:
                compiling[key] = pool.submit(train_step.lower(objective, job.optimizer, mesh, *arguments).compile)
        for future in compiling.values():
            future.result()
    return time.monotonic() - started


def _steps(job: Job, mesh: Mesh, parts: dict[str, Part], progress: Progress) -> Iterator[dict[str, float]]:
    """Updates `parts` and `progress` until the plan ends, and yields each step's sums."""
    turns = ((s.task, s.objective, place_batch(b, mesh), w) for s, b, w in mix(job.streams, job.seed, progress.step))
    turn = next(turns)
    while not progress.done:
        step, started = progress.step + 1, time.monotonic()
        task, name, batch, weight = turn
        inputs = parts[SHARED], parts[task], batch, job.schedule.rate(step, progress.plan), job.seed, step, weight
        parts[SHARED], parts[task], sums = train_step(job.objectives[task, name], job.optimizer, mesh, *inputs)
        turn = next(turns)  # while the device works
        sums = {name: value.item() for name, value in jax.device_get(sums).items()}
        if not math.isfinite(sums["loss"] + sums["norm"]):
            raise _not_finite(step)
        progress.step, progress.target_tokens = step, progress.target_tokens + sums["tokens"]
        own = {f"{name} {key}": sums[key] for key in ("loss", "tokens")}
        yield sums | own | {"seconds": time.monotonic() - started, "steps": 1}


def _not_finite(step: int) -> UserError:
    return UserError(
        f"the loss turned NaN or infinite at step {step}; any earlier checkpoint is intact: "
        "try a lower --config.optimizer.learning_rate in a new --workdir"
    )


def _validate(job: Job, weights: Params, progress: Progress) -> dict[str, Any]:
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


def _fit_to_time(job: Job, progress: Progress, steps_left: int) -> None:
    total, progress.timed = progress.step + steps_left, True
    if not progress.plan or total < progress.plan.total:
        progress.plan = job.schedule.plan(progress.step, total)
        if total < 2 * job.schedule.warmup or not steps_left:
            log.warning(f"The time allows only {total} steps. A larger --config.minutes will continue the run.")


def _report(report: Report, progress: Progress, window: Mapping[str, float], seconds_left: float) -> None:
    """`window` has the sums since the last report. `seconds_left` is the budget's, which counts until it is planned."""
    total = progress.plan.total if progress.plan else None
    planned = (total - progress.step) * window["seconds"] / window["steps"] if total else math.inf
    left = planned if progress.timed else max(0, min(planned, seconds_left))
    report(progress.step, total, window["loss"] / window["tokens"], window["tokens"] / window["seconds"], left)


def _losses(job: Job, window: Mapping[str, float]) -> dict[str, Any]:
    """For each token: of all steps in the window and, if there are several objectives, of each."""
    names = dict.fromkeys(stream.objective for stream in job.streams)
    each = {name: window[f"{name} loss"] / window[f"{name} tokens"] for name in names if window[f"{name} tokens"]}
    return {"loss": window["loss"] / window["tokens"]} | ({"losses": each} if len(names) > 1 else {})


def train(
    job: Job, params: Mapping[str, Params], checkpoints: Checkpoints, journal: Journal
) -> tuple[Params, Progress]:
    """Trains from the last checkpoint or, if there is none, from `params`, which are split into parts.

    Returns the best weights too.
    """
    mesh = make_mesh()
    parts = {name: init_part(part, job.optimizer, mesh) for name, part in params.items()}

    def weights() -> Params:
        return jax.tree.map(
            np.array, assemble({name: part.weights for name, part in parts.items()}, job.streams[0].task)
        )

    best, progress = weights(), Progress(**checkpoints.progress() or {})
    if progress.step:
        parts, best = checkpoints.restore((parts, best))
        log.info(f"Resuming after step {progress.step}.")
    journal.rewind(progress.step)
    if progress.planned_for != [job.steps, job.minutes]:
        progress.plan = job.schedule.plan(progress.step, job.steps) if job.steps else None
        progress.planned_for, progress.timed, progress.stalls = [job.steps, job.minutes], not job.minutes, 0

    compiling = 0 if progress.done else _compile(job, mesh, parts)
    budget = Budget(60 * (job.minutes or 0), job.validate_every, job.validation_cost, job.closing_cost, compiling)
    window: Counter[str] = Counter()
    with training_progress() as report:
        for sums in _steps(job, mesh, parts, progress):
            step, now = progress.step, journal.seconds()
            window.update(sums)
            steps_left = None if progress.timed else budget.steps_left(sums["seconds"], now)
            if steps_left is not None:
                _fit_to_time(job, progress, steps_left)
            validating = step % job.validate_every == 0 or progress.done
            saving = validating or step % job.checkpoint_every == 0 or steps_left is not None
            if not (saving or step == 1 or step % job.log_every == 0):
                continue

            _report(report, progress, window, budget.deadline - now)
            line = _losses(job, window) | {"learning_rate": job.schedule.rate(step, progress.plan)}
            window.clear()
            current = weights() if saving else {}
            if not all(np.isfinite(x).all() for x in current.values()):
                raise _not_finite(step)
            figures = {"dev": _validate(job, current, progress)} if validating else {}
            journal.write(step, target_tokens=progress.target_tokens, **line, **figures)
            if saving:
                best = current if progress.best_score is None or progress.best_step == step else best
                checkpoints.save((parts, best), dataclasses.asdict(progress))
                job.keep(best)
            if validating:
                budget.validations.append(journal.seconds() - now)
    job.keep(best)  # A kill may have come between the last checkpoint and this.
    log.info(f"Trained for {progress.step:,} steps, and kept the weights of step {progress.best_step:,}.")
    return best, progress
