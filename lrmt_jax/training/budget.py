"""Turns a budget of time into a number of steps. Nothing else in training depends on the clock."""

import dataclasses
import statistics

LONGEST_TRIAL = 120  # seconds


@dataclasses.dataclass
class Budget:
    """Times a run's first steps, for a tenth of the time that is left."""

    deadline: float  # in seconds on the run's clock
    overhead: float  # the cost of validation and checkpoints, as a share of the steps' own
    closing_steps: float  # the cost of what follows training, in steps
    closing_seconds: float  # and what it costs whatever the speed of a step: compilation
    durations: list[float] = dataclasses.field(default_factory=list)

    def steps_left(self, duration: float, now: float) -> int | None:
        """Takes note of one step. Returns None until enough of them have been timed."""
        self.durations.append(duration)
        left = self.deadline - self.closing_seconds - now
        if sum(self.durations) < min(left / 9, LONGEST_TRIAL):
            return None
        step = statistics.fmean(self.durations[len(self.durations) // 8 :])  # The first ones touch fresh memory.
        return max(0, int((left / step - self.closing_steps) / (1 + self.overhead)))
