"""Real programs meet a fault, which is over before a bare `smolder why` is asked about it.

The daemon samples a cgroup that holds the service and its clients, as it would a host. With
SMOLDER_KEEP_HISTORY=FOLDER, each test leaves its history there, and the times of its fault.
"""
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.limits import Group
from support.paths import WORKLOADS
from support.postgres import AS_NOBODY, make_cluster, postgres_programs
from support.programs import run, wait_until

pytestmark = pytest.mark.long

CALM_SECONDS, FAULT_SECONDS, RECOVERY_SECONDS = 26, 14, 5
SHOP = WORKLOADS / "python/shop.py"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for_port(port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0
    wait_until(is_open, "the server")


@pytest.fixture
def host(as_root):
    with Group("host") as group:
        group.favour()
        yield group


@pytest.fixture
def causes_of(host, smolder, tmp_path, request):
    """causes_of(fault) runs the daemon through calm, a context manager's fault, and calm again."""
    def ask(fault):
        with Daemon(tmp_path / "state", "--cgroup", host.folder, "--window", "2s") as daemon:
            time.sleep(CALM_SECONDS)
            times = {"began": time.time()}
            with fault:
                time.sleep(FAULT_SECONDS)
            times["ended"] = time.time()
            time.sleep(RECOVERY_SECONDS)
            times["asked"] = time.time()
            smolder("why", "--socket", daemon.socket, "-o", "why.txt", "-o", "why.json")
        if kept := os.environ.get("SMOLDER_KEEP_HISTORY"):
            folder = Path(kept, request.node.name.removeprefix("test_"))
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(tmp_path / "state", folder)
            (folder / "fault.json").write_text(json.dumps(times))
        print((tmp_path / "why.txt").read_text())
        return json.loads((tmp_path / "why.json").read_text())["causes"]
    return ask


@contextlib.contextmanager
def switch(path):
    path.touch()
    yield
    path.unlink()


class Database:
    def __init__(self, host, spawn):
        self.host, self.spawn = host, spawn
        self.programs, self.port = postgres_programs(), free_port()
        self.address = ["-h", "127.0.0.1", "-p", self.port, "-U", "shop"]
        self.psql = [self.programs / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", *self.address, "postgres"]

    def start(self, folder):
        make_cluster(folder)
        server = self.spawn(*self.host.enter, *AS_NOBODY, self.programs / "postgres", "-D", folder, "-p",
                            self.port, "-k", "", "-h", "127.0.0.1", "-c", "fsync=off", cwd="/")
        wait_until(lambda: run(*self.psql, "-c", "", status=None).returncode == 0, "PostgreSQL")
        run(self.programs / "pgbench", *self.address, "-i", "postgres")
        return server

    def load(self, rate, *options):
        """Late transactions are skipped, as those of users who give up are."""
        return self.spawn(*self.host.enter, self.programs / "pgbench", *self.address, "-n", "-T", 300,
                          "-c", 4, "-R", rate, "-L", 500, *options, "postgres", stdout=subprocess.DEVNULL)


@pytest.fixture
def database(host, spawn):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        database = Database(host, spawn)
        server = database.start(Path(folder, "data"))
        yield database
        server.send_signal(signal.SIGQUIT)
        server.wait(60)


@pytest.fixture
def shop(host, spawn):
    """shop(path, *words) starts gunicorn after those words, and clients that ask for the path."""
    def start(path, *words):
        port, upstream = free_port(), free_port()
        spawn("/usr/bin/python3", SHOP, "upstream", upstream)
        environment = {**os.environ, "UPSTREAM": f"http://127.0.0.1:{upstream}",
                       "PYTHONDONTWRITEBYTECODE": "1"}
        spawn(*host.enter, *words, "gunicorn", "--workers", 2, "--preload", "--bind", f"127.0.0.1:{port}",
              "--pythonpath", SHOP.parent, "shop", env=environment)
        wait_for_port(upstream)
        wait_for_port(port)
        spawn(*host.enter, "/usr/bin/python3", SHOP, "clients", f"http://127.0.0.1:{port}{path}")
        time.sleep(2)
    return start


def test_a_row_lock(database, causes_of, spawn):
    @contextlib.contextmanager
    def open_transaction():
        session = spawn(*database.psql, stdin=subprocess.PIPE, text=True)
        print("BEGIN; UPDATE pgbench_branches SET bbalance = 0;", file=session.stdin, flush=True)
        yield
        session.communicate("COMMIT;\n", timeout=60)

    database.load(150)
    first = causes_of(open_transaction())[0]
    assert (first["kind"], first["comm"]) == ("wait", "postgres")
    assert "ProcSleep" in first["stack"] and "lock" in first["summary"].lower()


def test_a_dropped_index(database, causes_of):
    @contextlib.contextmanager
    def no_index():
        run(*database.psql, "-c", "ALTER TABLE pgbench_accounts DROP CONSTRAINT pgbench_accounts_pkey")
        yield
        run(*database.psql, "-c", "ALTER TABLE pgbench_accounts ADD PRIMARY KEY (aid)")

    database.load(50, "--select-only")
    first = causes_of(no_index())[0]
    assert (first["kind"], first["comm"]) == ("cpu", "postgres")
    assert any("Scan" in function or "heap" in function for function in first["stack"])


def test_fewer_transactions(database, causes_of):
    @contextlib.contextmanager
    def lull():
        most.send_signal(signal.SIGKILL)
        yield
        database.load(140)

    most = database.load(140)
    database.load(10)
    assert [cause for cause in causes_of(lull()) if cause["kind"] != "cpu"] == []


def test_a_contended_mutex(host, causes_of, spawn, workload, tmp_path):
    spawn(*host.enter, workload("shared_lock.c"))
    first = causes_of(switch(tmp_path / "hold"))[0]
    assert (first["kind"], first["comm"]) == ("wait", "shared_lock")
    assert "update_stock" in first["stack"] and "lock" in first["summary"].replace("shared_lock", "")


def test_a_quota(host, shop, causes_of):
    @contextlib.contextmanager
    def quota():
        host.limit_cpu(0.04)
        yield
        host.limit_cpu(None)

    shop("/page")
    first = causes_of(quota())[0]
    assert first["kind"] == "throttled" and "quota" in first["summary"]


def test_a_noisy_neighbour(host, shop, causes_of, spawn):
    @contextlib.contextmanager
    def neighbour():
        hogs = [spawn(*host.enter, *on_one_cpu, "sha256sum", "/dev/zero") for _ in range(4)]
        yield
        for hog in hogs:
            hog.kill()

    on_one_cpu = ["taskset", "-c", max(os.sched_getaffinity(0))]
    shop("/page", *on_one_cpu)
    first = causes_of(neighbour())[0]
    assert first["kind"] in ("contention", "cpu") and "sha256sum" in first["summary"]


def test_a_slow_upstream(shop, causes_of, tmp_path):
    shop("/price")
    first = causes_of(switch(tmp_path / "slow"))[0]
    assert (first["kind"], first["comm"]) == ("wait", "gunicorn")
    assert any(function.startswith("fetch_price") for function in first["stack"])


def test_a_leak(shop, causes_of, tmp_path):
    shop("/page")
    first = causes_of(switch(tmp_path / "leak"))[0]
    assert (first["kind"], first["comm"]) == ("memory", "gunicorn")


def test_fewer_requests(shop, causes_of, tmp_path):
    shop("/page")
    assert [cause for cause in causes_of(switch(tmp_path / "lull")) if cause["kind"] != "cpu"] == []


@pytest.mark.parametrize("fault, function, words", [
    ("log", "write_log", "room in a pipe"),
    ("pool", "look_up", "a connection from its pool"),
    ("child", "convert", "a child process"),
])
def test_a_handler_that_is_held_up(host, causes_of, spawn, tmp_path, fault, function, words):
    spawn(*host.enter, "/usr/bin/python3", WORKLOADS / "python/held_up.py", fault)
    time.sleep(2)
    first = causes_of(switch(tmp_path / "hold"))[0]
    assert first["kind"] == "wait" and words in first["summary"] and first["function"].startswith(function)
