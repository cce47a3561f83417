"""The one training loop: steps, validation, early stopping, and checkpoints that resume exactly."""

import dataclasses
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from lrmt_jax.cluster import team
from lrmt_jax.console import Report, training_progress
from lrmt_jax.data.batches import Stream
from lrmt_jax.errors import Stopped, UserError
from lrmt_jax.models.layers import Params
from lrmt_jax.models.sharing import assemble
from lrmt_jax.storage import remote
from lrmt_jax.storage.checkpoints import Checkpoints
from lrmt_jax.storage.events import recording
from lrmt_jax.storage.journal import Journal
from lrmt_jax.training.budget import Budget
from lrmt_jax.training.objectives import Objective
from lrmt_jax.training.optimizers import OptimizerConfig
from lrmt_jax.training.schedules import Plan, Schedule
from lrmt_jax.training.step import Part, init_part
from lrmt_jax.training.stopping import taking_notice
from lrmt_jax.training.trainer import Trainer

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
    shard_above: int  # parameters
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


def _steps(job: Job, trainer: Trainer, progress: Progress) -> Iterator[dict[str, float]]:
    """Updates `progress` until the plan ends, and yields each step's sums."""
    while not progress.done:
        step, started = progress.step + 1, time.monotonic()
        sums = trainer.step(step, job.schedule.rate(step, progress.plan))
        if not math.isfinite(sums["loss"] + sums["norm"]):
            raise _not_finite(step)
        progress.step, progress.target_tokens = step, progress.target_tokens + int(sums["tokens"])
        yield sums | {"seconds": time.monotonic() - started, "steps": 1}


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


def _weights(job: Job, parts: Mapping[str, Part]) -> Params:
    return assemble({name: part.weights for name, part in parts.items()}, job.streams[0].task)


@contextmanager
def _saving(job: Job, checkpoints: Checkpoints) -> Iterator[Callable[[dict[str, Part], Params, Progress], None]]:
    """Gives a function that saves in the background, once the save before is done. The end waits for the last."""

    def write(parts: dict[str, Part], best: Params, progress: dict[str, Any]) -> None:
        checkpoints.save((parts, best), progress)
        job.keep(best)
        remote.push()

    def save(parts: dict[str, Part], best: Params, progress: Progress) -> None:
        saves.pop().result()
        saves.append(pool.submit(write, parts, best, dataclasses.asdict(progress)))

    with ThreadPoolExecutor(1) as pool:
        saves: list[Future[Any]] = [pool.submit(int)]
        try:
            yield save
        finally:
            for last in saves:
                last.result()


def _run(
    job: Job, trainer: Trainer, progress: Progress, best: Params, checkpoints: Checkpoints, journal: Journal
) -> Params:
    """Takes the steps that are left, and returns the best weights."""
    started, window = time.monotonic(), Counter[str]()
    trainer.compile()
    compiling = time.monotonic() - started
    budget = Budget(60 * (job.minutes or 0), job.validate_every, job.validation_cost, job.closing_cost, compiling)
    with (
        taking_notice() as has_notice,
        training_progress() as report,
        recording(journal) as record,
        _saving(job, checkpoints) as save,
    ):
        for sums in _steps(job, trainer, progress):
            step, now, stopping = progress.step, journal.seconds(), has_notice()
            window.update(sums)
            steps_left = None if progress.timed else budget.steps_left(sums["seconds"], now)
            if steps_left is not None:
                _fit_to_time(job, progress, steps_left)
            validating = step % job.validate_every == 0 or progress.done
            saving = validating or stopping or step % job.checkpoint_every == 0 or steps_left is not None
            if not (saving or step == 1 or step % job.log_every == 0):
                continue

            _report(report, progress, window, budget.deadline - now)
            line = _losses(job, window) | {"learning_rate": job.schedule.rate(step, progress.plan)}
            window.clear()
            parts = trainer.state() if saving else {}
            current = _weights(job, parts) if saving else {}
            if not all(np.isfinite(x).all() for x in current.values()):
                raise _not_finite(step)
            figures = {"dev": _validate(job, current, progress)} if validating else {}
            record(step, target_tokens=progress.target_tokens, **line, **figures)
            if saving:
                best = current if progress.best_score is None or progress.best_step == step else best
                save(parts, best, progress)
            if validating:
                budget.validations.append(journal.seconds() - now)
            if stopping:
                raise Stopped(f"stopped by SIGTERM, and saved after step {step}; the same command resumes the run")
        if has_notice():
            raise Stopped("stopped by SIGTERM after the last step; the same command finishes the run")
    return best


def train(
    job: Job, params: Mapping[str, Params], checkpoints: Checkpoints, journal: Journal
) -> tuple[Params, Progress]:
    """Trains from the last checkpoint or, if there is none, from `params`, which are split into parts.

    Returns the best weights too.
    """
    parts = {name: init_part(part, job.optimizer) for name, part in params.items()}
    best, progress = _weights(job, parts), Progress(**checkpoints.progress() or {})
    if progress.step:
        parts, best = checkpoints.restore((parts, best))
        log.info(f"Resuming after step {progress.step}.")
    journal.rewind(progress.step)
    if progress.planned_for != [job.steps, job.minutes]:
        progress.plan = job.schedule.plan(progress.step, job.steps) if job.steps else None
        progress.planned_for, progress.timed, progress.stalls = [job.steps, job.minutes], not job.minutes, 0

    if not progress.done:
        shapes = {name: {path: x.shape for path, x in own.items()} for name, own in params.items()}
        sharded = sum(x.size for x in best.values()) > job.shard_above
        with team.everywhere(Trainer(job.objectives, job.streams, job.optimizer, job.seed, sharded, shapes)) as trainer:
            trainer.start(jax.tree.leaves(parts), progress.step)
            del parts
            best = _run(job, trainer, progress, best, checkpoints, journal)
    job.keep(best)  # A kill may have come between the last checkpoint and this.
    log.info(f"Trained for {progress.step:,} steps, and kept the weights of step {progress.best_step:,}.")
    return best, progress
