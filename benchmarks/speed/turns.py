"""Sides that are compared take turns, so that a slow spell of the host slows them alike."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

_TURNS = 5
_WAITING = "waiting for a turn\n"
_SPIN_SECONDS = 0.5
"""After this, no side's threads are still spinning or judging."""


def in_turns(inputs):
    """In a job: the inputs, each share of them only once `take_turns` has given it a turn."""
    for place, each in enumerate(inputs):
        if place % (len(inputs) // _TURNS) == 0:
            time.sleep(_SPIN_SECONDS)
            print(f"\n{_WAITING}", end="", flush=True)
            sys.stdin.readline()
        yield each


def take_turns(commands):
    """Run jobs, given with their `Popen` settings, one at a time. Returns each one's figures."""
    with ExitStack() as stack:
        jobs = [stack.enter_context(_Job(*command)) for command in commands]
        while waiting := [job for job in jobs if job.waiting]:
            for job in waiting:
                job.stdin.write("\n")
                job.finish_turn()
        return [json.loads(job.last_line) for job in jobs]


class _Job(subprocess.Popen):
    def __init__(self, command, setting):
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        super().__init__(command, bufsize=1, text=True, **pipes, **setting)
        self.finish_turn()

    def finish_turn(self):
        for line in self.stdout:
            self.waiting, self.last_line = line == _WAITING, line
            if self.waiting:
                return
        with self._errors as errors:
            if self.wait():
                errors.seek(0)
                raise RuntimeError(f"{' '.join(self.args)} failed:\n{errors.read()[-3000:]}")

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)
