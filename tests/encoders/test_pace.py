import random

import pytest
from multicache_encoders.pace import Pace


def share_threaded(pace, plain, threaded, runs=1000):
    """Each way's first run after a switch is a fifth slower, and one run in fifty stalls."""
    dice, choices = random.Random(0), [None]
    for _ in range(runs):
        choice = pace.wants_threads()
        cost = (threaded if choice else plain) * (1 if choice == choices[-1] else 1.2)
        pace.note(choice, cost * dice.uniform(0.95, 1.05) * (20 if dice.random() < 0.02 else 1))
        choices.append(choice)
    return sum(choices[1:]) / runs


def test_the_first_run_opens_no_second_session():
    assert not Pace().wants_threads()


@pytest.mark.parametrize("idle_first", [True, False])
def test_threads_are_used_while_they_pay(idle_first):
    pace = Pace()
    for idle in (idle_first, not idle_first, idle_first):
        share = share_threaded(pace, 1, 0.8 if idle else 1.6)
        assert share > 0.75 if idle else share < 0.05
