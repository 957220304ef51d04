"""Real Redis servers on loopback, for tests and benchmarks."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

PROGRAM = shutil.which("redis-server") or shutil.which("valkey-server")
DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return outcome


def free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.socket()) for _ in range(count)]
        for listener in listeners:
            listener.bind(("127.0.0.1", 0))
        return [listener.getsockname()[1] for listener in listeners]


class RedisServer:
    def __init__(self, folder, *options):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port, self.second_port = free_ports(2)
        self.url = f"redis://127.0.0.1:{self.port}"
        self.options = list(options)
        self.client = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), protocol=2)

    def start(self):
        command = [PROGRAM, "--bind", "127.0.0.1", "--port", self.port, "--save", "", *self.options]
        self.process = subprocess.Popen(
            list(map(str, command)), cwd=self.folder, stdout=subprocess.DEVNULL
        )
        eventually(self._answers)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def _answers(self):
        assert self.process.poll() is None, f"{PROGRAM} did not start"
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.kill()


@contextmanager
def cluster_node(folder, peers):
    node = RedisServer(folder, "--cluster-enabled", "yes")
    node.options += ["--cluster-port", node.second_port]
    with node:
        # As redis-cli does. While equal epochs settle, a moved slot can be left with no owner.
        node.client.execute_command("CLUSTER SET-CONFIG-EPOCH", len(peers) + 1)
        for peer in peers:
            node.client.execute_command("CLUSTER MEET", "127.0.0.1", peer.port, peer.second_port)
        yield node


@contextmanager
def redis_cluster(folder):
    """Three primaries, each with a third of the slots."""
    with ExitStack() as stack:
        nodes = []
        for number, slots in enumerate([(0, 5460), (5461, 10922), (10923, 16383)]):
            node = stack.enter_context(cluster_node(Path(folder) / str(number), nodes))
            node.client.execute_command("CLUSTER ADDSLOTSRANGE", *slots)
            nodes.append(node)
        eventually(lambda: all(n.client.cluster("INFO")["cluster_state"] == "ok" for n in nodes))
        yield nodes


@contextmanager
def redis_with_tls(folder):
    """A server whose `url` is its TLS port, with a certificate made for it."""
    server = RedisServer(folder, "--tls-auth-clients", "no")
    make_certificate = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        " -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(make_certificate.split(), cwd=folder, check=True, capture_output=True)
    server.options += ["--tls-port", server.second_port]
    server.options += ["--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem"]
    server.url = f"rediss://127.0.0.1:{server.second_port}?ssl_ca_certs={folder}/cert.pem"
    with server:
        yield server
