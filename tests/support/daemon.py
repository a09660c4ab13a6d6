"""Running smolderd on a test's own processes, and asking it things."""
import contextlib
import http.client
import json
import re
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.folded import Folded
from support.paths import BIN
from support.programs import background, run, wait_until

SMOLDERD = BIN / "smolderd"


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()


def ask(connection, target, status=200, method="GET", **options):
    with contextlib.closing(connection):
        connection.request(method, target, **options)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
    assert status in (None, reply.status), f"{target}: {reply.status} {reply.body[:500]}"
    return reply


class Daemon:
    """A context manager. It reads no config file unless the arguments name one."""

    def __init__(self, state, *arguments, wrapper=(), program=SMOLDERD, socket_path=None, **options):
        self.state = Path(state)
        self.resources = contextlib.ExitStack()
        # pytest's folders can be too long for a socket's path.
        self.folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o777)
        self.socket = socket_path or self.folder / "socket"
        with open(self.folder / "log", "ab") as log:
            self.process = self.resources.enter_context(background(
                *wrapper, program, "--config", "/dev/null", "--state-dir", state, "--socket", self.socket,
                *arguments, stderr=log, **options))

    def __enter__(self):
        try:
            self.wait_for_log("serving on")
        except BaseException:
            self.resources.close()
            raise
        return self

    def __exit__(self, failure, *_):
        with self.resources:
            if not failure and self.process.returncode is None:
                self.stop()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait_for_log(self, text, count=1):
        wait_until(lambda: self.log.count(text) >= count or self.process.poll() is not None, repr(text))
        assert self.log.count(text) >= count, self.log

    @property
    def port(self):
        return int(re.search(r"serving on .*:(\d+)\n", self.log)[1])

    def connect(self):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(self.socket))
        connection.sock.settimeout(120)
        return connection

    def get(self, target, **options):
        return ask(self.connect(), target, **options)

    def get_tcp(self, target, **options):
        return ask(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120), target, **options)

    def folded(self, parameters=""):
        return Folded.parse(self.get(f"/v1/profile?format=folded&{parameters}").text)

    def status(self):
        return json.loads(self.get("/v1/status").body)

    def metric(self, name):
        return float(re.search(rf"^smolder_{re.escape(name)} (.*)$", self.get("/metrics").text, re.M)[1])

    def wait_for_status(self, condition, what):
        return wait_until(lambda: condition(status := self.status()) and status, what)

    def wait_for_samples(self, count):
        """Waits for that many more."""
        wanted = self.status()["quality"]["samples"] + count
        return self.wait_for_status(lambda status: status["quality"]["samples"] >= wanted, "samples")

    def wait_for_windows(self, count):
        """Waits for that many more to be saved."""
        wanted = self.status()["history"]["saved_windows"] + count
        return self.wait_for_status(lambda status: status["history"]["saved_windows"] >= wanted, "windows")


class SmallDisk:
    """A context manager: a file system of its own at `path`, which outlives any daemon. It takes root."""

    def __init__(self, folder, size="32m"):
        folder.mkdir()
        self.resources = contextlib.ExitStack()
        script = f'mount -t tmpfs -o size={size} small "$0"; echo; exec sleep 1d'
        holder = self.resources.enter_context(
            background("unshare", "--mount", "sh", "-ec", script, folder, stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        self.path = Path(f"/proc/{holder.pid}/root{folder}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.resources.close()

    def fill(self):
        assert "No space left" in run("cp", "/dev/zero", self.path / "filler", status=1).stderr

    def free(self):
        (self.path / "filler").unlink()
