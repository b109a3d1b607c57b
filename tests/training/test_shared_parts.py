"""The validator, the budget and the optimiser loop that all packages share."""

import math
import time
from typing import Literal

import pytest
import torch
from numba.core import event
from pydantic import PositiveInt, model_validator

from torch_geometric_scone import _compiled
from torch_geometric_scone._budgets import Budget, until
from torch_geometric_scone._optimize import minimize
from torch_geometric_scone._settings import BaseSettings


class Example(BaseSettings):
    size: PositiveInt = 1
    rate: float | None = None
    kind: Literal['a', 'b'] = 'a'

    @model_validator(mode='after')
    def check(self):
        if self.kind == 'b' and self.rate is None:
            raise ValueError('The kind b needs a rate')
        return self


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'size': 0}, "'size' must be positive (got 0)"),
        ({'size': True}, "'size' must be a valid integer (got True)"),
        ({'rate': '1'}, "'rate' must be a valid number (got '1')"),
        ({'rate': math.inf}, "'rate' must be a finite number (got inf)"),
        ({'kind': 'c'}, "'kind' must be 'a' or 'b' (got 'c')"),
        ({'kind': 'b'}, 'The kind b needs a rate'),
        (
            {'sise': 1},
            "There is no setting 'sise'. The settings are: kind, rate, size",
        ),
    ],
)
def test_a_wrong_setting_is_one_plain_error(changes, message):
    with pytest.raises(ValueError) as caught:
        Example().replace(**changes)
    assert (caught.type, str(caught.value)) == (ValueError, message)


def test_time_that_a_stage_leaves_goes_to_the_later_ones(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, 'monotonic', lambda: now[0])
    monkeypatch.setattr(_compiled._clock, 'seconds', 0.0)
    stages = Budget(100, 40).stages({'a': 2, 'b': 1, 'c': 1})
    assert next(stages) == ('a', Budget(50, 20))
    now[0] = 20
    name, stage = next(stages)
    assert (name, stage) == ('b', Budget(40, 10))
    assert stage.deadline(0.5) == 40
    assert list(until(10, 'xyz')) == ['x']
    assert Budget(steps=1).deadline() == math.inf


def test_compiling_costs_a_budget_no_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, 'monotonic', lambda: now[0])
    budget = Budget(10)
    with event.trigger_event('numba:compile'):
        now[0] += 30
    now[0] += 4
    assert budget.seconds_left == pytest.approx(6)


def test_a_job_is_repeated_with_the_effort_that_fits(monkeypatch):
    def job(effort):
        now[0] += 10 * effort
        return effort

    now = [0.0]
    monkeypatch.setattr(time, 'monotonic', lambda: now[0])
    assert Budget(5).with_most_effort(job, 0.1, 1) == pytest.approx(0.4)
    assert Budget(0.5).with_most_effort(job, 0.1, 1) == 0.1
    assert Budget().with_most_effort(job, 0.1, 1) == 1


def test_a_schedule_ends_with_the_first_limit(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, 'monotonic', lambda: now[0])
    assert list(Budget(steps=2).schedule(enough=9)) == [0, 0.5]
    assert list(Budget(10).schedule(enough=2)) == [0, 0.5]
    seen = []
    for progress in Budget(10, 100).schedule():
        seen.append(progress)
        now[0] += 4
    assert seen == [0, 0.4, 0.8]


def test_the_rate_falls_linearly_and_terms_add_up():
    x = torch.zeros((), requires_grad=True)
    optimizer = torch.optim.SGD([x], lr=1.0)
    schedule = Budget(steps=4).schedule()
    assert minimize(lambda: (x * n for n in (1, 2)), optimizer, schedule) == 4
    assert x.item() == -3 * (1 + 0.75 + 0.5 + 0.25)
    with pytest.raises(FloatingPointError, match='update 1'):
        minimize(lambda: x * math.nan, optimizer, [0], max_grad_norm=1)
