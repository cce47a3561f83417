import pytest

from lrmt_jax.training.budget import Budget
from lrmt_jax.training.schedules import Plan, Schedule


def test_the_second_papers_rates():
    marian = Schedule(name="inverse_sqrt", learning_rate=3e-4, warmup=16_000)
    assert [marian.rate(step, None) for step in (8000, 16_000, 64_000)] == pytest.approx([1.5e-4, 3e-4, 1.5e-4])
    assert Schedule(name="inverse_sqrt", learning_rate=1e-4, warmup=4000).rate(16_000, None) == pytest.approx(5e-5)


def test_the_first_papers_rate_halves_every_twelfth_of_the_last_third():
    schedule = Schedule(name="halving", learning_rate=0.2, hold=2 / 3)
    plan = schedule.plan(0, 12_000)
    rates = [schedule.rate(step, plan) for step in (1, 8000, 9000, 9001, 10_001, 11_001, 12_000)]
    assert rates == [0.2, 0.2, 0.2, 0.1, 0.05, 0.025, 0.025]


def test_a_plan_made_on_the_way_keeps_the_past_and_ends_annealed():
    schedule = Schedule(name="linear", learning_rate=1.0, warmup=10, hold=0.1)
    plan = schedule.plan(40, 100)
    assert all(schedule.rate(step, plan) == schedule.rate(step, None) for step in range(1, 41))
    assert schedule.rate(100, plan) == pytest.approx(1 / 60)


def test_a_stalled_run_anneals_within_its_plan():
    schedule = Schedule(name="linear", learning_rate=1.0)
    assert schedule.plan_to_stop(100, None) == schedule.plan_to_stop(100, Plan(300, 1000)) == Plan(100, 150)
    assert schedule.plan_to_stop(100, Plan(110, 120)) == Plan(100, 120)
    assert Schedule(name="inverse_sqrt", learning_rate=1.0).plan_to_stop(100, Plan(0, 1000)).total == 100


@pytest.mark.parametrize("deadline", [60, 600, 36_000])
def test_the_budget_ends_on_time(deadline):
    budget, now = Budget(deadline, 100, 1, closing_validations=3, closing_seconds=5, validations=[9, 2.5]), 10.25
    while (left := budget.steps_left(0.25, now)) is None:
        now += 0.25
    assert now < 0.4 * deadline
    assert now + 0.275 * left + 4 * 2.5 + 5 == pytest.approx(deadline, abs=0.3)


def test_a_spent_budget_stops_at_once():
    assert Budget(5, 100, 1, closing_validations=3, closing_seconds=5).steps_left(0.25, now=10) == 0
