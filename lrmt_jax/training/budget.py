"""Turns a budget of time into a number of steps. Nothing else in training depends on the clock."""

import dataclasses
import statistics

LONGEST_TRIAL = 600  # seconds


@dataclasses.dataclass
class Budget:
    """Times the steps and validations of a run's first quarter."""

    deadline: float  # in seconds on the run's clock
    validate_every: int
    validation_steps: float  # a guess at a validation's cost, in steps, for as long as none has been timed
    closing_validations: float  # the cost of what follows training, in validations
    closing_seconds: float  # and what that costs whatever its size: compilation
    steps: list[float] = dataclasses.field(default_factory=list)  # seconds
    validations: list[float] = dataclasses.field(default_factory=list)  # seconds, with their checkpoints
    started: float | None = None

    def steps_left(self, duration: float, now: float) -> int | None:
        """Takes note of one step. Returns None until the trial is over."""
        self.steps.append(duration)
        self.started = now - duration if self.started is None else self.started
        left = self.deadline - self.closing_seconds - now
        if now - self.started < min(left / 3, LONGEST_TRIAL):
            return None
        # The first steps touch fresh memory, and the first validation compiles.
        step = statistics.fmean(self.steps[len(self.steps) // 8 :])
        validation = min(self.validations[1:], default=self.validation_steps * step)
        return max(
            0, int((left - (1 + self.closing_validations) * validation) / (step + validation / self.validate_every))
        )
