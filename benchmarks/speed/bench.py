"""One run: its folders, the peers' environment, and the processes that it starts."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from benchmarks.speed.sides import MODEL, SIDES
from benchmarks.speed.turns import take_turns
from benchmarks.speed.workload import Workload

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / ".venv-peers"
MULTICACHE = str(Path(sysconfig.get_path("scripts"), "multicache"))
_REQUIREMENTS = Path(__file__).with_name("peers.txt")


class Bench:
    def __init__(self, data, sizes, scratch):
        self.data = str(data)
        self.sizes = sizes
        self.workload = Workload(data, sizes)
        self._scratch = Path(scratch)
        # Whatever the caller's shell says, every side may use every core and keep its bytecode.
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.endswith("_NUM_THREADS") and name != "PYTHONDONTWRITEBYTECODE"
        }

    def folder(self):
        return tempfile.mkdtemp(dir=self._scratch)

    def filled(self, side):
        """A fresh copy of the side's cache, with the workload's entries in it."""
        original = self._scratch / side
        if not original.exists():
            original.mkdir()
            self.measure(fill, side, folder=str(original))
        return shutil.copytree(original, self.folder(), dirs_exist_ok=True)

    def measure(self, job, side, **arguments):
        """Run `job(side, data, sizes, ...)` in that side's environment."""
        return self.compare(job, {"side": side, **arguments})[0]

    def compare(self, job, *sides):
        """`measure` for each set of arguments. Where the job goes `in_turns`, they alternate."""
        shared, commands = {"data": self.data, "sizes": self.sizes}, []
        for arguments in sides:
            peer = arguments["side"] != "multicache"
            commands.append((self.command(job, peer, **arguments, **shared), self._setting(peer)))
        return take_turns(commands)

    def run(self, job, peer=False, **arguments):
        return json.loads(self.output(self.command(job, peer, **arguments), peer).splitlines()[-1])

    def command(self, job, peer=False, **arguments):
        python = self.peers_python if peer else sys.executable
        job = job.__module__, job.__name__, json.dumps(arguments)
        return [python, "-m", "benchmarks.speed.worker", *job]

    def output(self, command, peer=False):
        done = subprocess.run(command, capture_output=True, text=True, **self._setting(peer))
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
        return done.stdout

    @contextmanager
    def server(self, command, port, peer=False):
        """Run `command` for the length of the block, which starts once `port` answers."""
        log = Path(self.folder(), "log")
        with log.open("w") as errors:
            process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=errors, **self._setting(peer)
            )
        try:
            while not _answers(port):
                if process.poll() is not None:
                    raise RuntimeError(f"{' '.join(command)} failed:\n{log.read_text()[-3000:]}")
                time.sleep(0.1)
            yield
        finally:
            process.terminate()
            process.wait()

    @cached_property
    def peers_python(self):
        """The peers' own environment. It borrows this one's packages, to share one torch."""
        paths = sysconfig.get_paths("venv", {"base": PEERS, "platbase": PEERS})
        python, installed = str(Path(paths["scripts"], "python")), PEERS / _REQUIREMENTS.name
        if not installed.exists() or installed.read_text() != _REQUIREMENTS.read_text():
            print(f"Installing the peers in {PEERS.name} ...", file=sys.stderr)
            venv.create(PEERS, clear=True, symlinks=os.name != "nt", with_pip=True)
            Path(paths["purelib"], "main.pth").write_text(sysconfig.get_path("purelib"))
            self.output([python, "-m", "pip", "install", "-r", str(_REQUIREMENTS)])
            shutil.copy(_REQUIREMENTS, installed)
        load = f"import sentence_transformers as st; st.SentenceTransformer({MODEL!r})"
        self.output([python, "-c", load])
        return python

    def _setting(self, peer):
        # A peer's start-up must not include a call to the model hub.
        offline = {"PIP_NO_INDEX": "1", "HF_HUB_OFFLINE": "1"} if peer else {}
        return {"cwd": ROOT, "env": self._environment | offline}


def fill(side, data, sizes, folder):
    cache = SIDES[side](folder)
    cache.fill(Workload(data, sizes).stored)
    cache.close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
