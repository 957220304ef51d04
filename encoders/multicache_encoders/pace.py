"""Whether a second thread pays just now. It gains on idle cores, and loses more on busy ones."""

_SMOOTHING = 1 / 8
_RUNS_PER_TRIAL, _TRIAL_RUNS = 128, 2
"""A trial's first run only brings that session's weights into the processor's cache."""
_MOST_SURPRISE = 2


class Pace:
    """Times runs with and without threads, takes the faster way, and now and then the other."""

    def __init__(self) -> None:
        self._cost: dict[bool, float] = {}
        self._runs = 0

    def wants_threads(self) -> bool:
        if len(self._cost) < 2:
            return False in self._cost
        self._runs += 1
        trial = self._runs % _RUNS_PER_TRIAL < _TRIAL_RUNS
        return (self._cost[True] < self._cost[False]) != trial

    def note(self, threaded: bool, cost: float) -> None:
        """`cost` is in seconds for each unit of work."""
        usual = self._cost.get(threaded, cost)
        if self._cost.get(not threaded, usual) < usual:
            self._cost[threaded] = cost  # A trial: what was known of this way is old.
        else:
            # One run may have been held up by anything.
            self._cost[threaded] = usual + _SMOOTHING * (min(cost, _MOST_SURPRISE * usual) - usual)
