"""Learning rates, and how the length of a run is decided."""

import dataclasses
from typing import NamedTuple


class Plan(NamedTuple):
    """Until a run has a plan, its rate warms up and then holds, so the plan can be made on the way."""

    decay_from: int
    total: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    name: str  # "linear" and "halving" anneal towards the plan's end; "inverse_sqrt" and "constant" ignore it
    learning_rate: float
    warmup: int = 0
    hold: float = 0.0  # the share of the run that passes before annealing starts

    def rate(self, step: int, plan: Plan | None) -> float:
        """For update number `step`, counted from 1."""
        factor = min(1, step / max(self.warmup, 1))
        if self.name == "inverse_sqrt":
            factor *= min(1, (max(self.warmup, 1) / step) ** 0.5)
        elif self.anneals and plan and step > plan.decay_from:
            done = (step - 1 - plan.decay_from) / (plan.total - plan.decay_from)
            factor *= 1 - done if self.name == "linear" else 0.5 ** int(4 * done)
        return self.learning_rate * factor

    @property
    def anneals(self) -> bool:
        return self.name in ("linear", "halving")

    def plan(self, step: int, total: int) -> Plan:
        """A plan, made after `step` updates, that ends at `total`."""
        return Plan(max(step, self.warmup, round(self.hold * total)), max(step, total))

    def plan_to_stop(self, step: int, plan: Plan | None) -> Plan:
        """The dev score has stalled: anneal for half as long again, or stop now if this schedule doesn't anneal."""
        if not self.anneals:
            return Plan(step, step)
        if plan and step > plan.decay_from:
            return plan
        return Plan(step, min(step * 3 // 2, plan.total) if plan else step * 3 // 2)
