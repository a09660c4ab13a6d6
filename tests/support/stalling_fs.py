"""A FUSE file system that stops answering on demand, as a mount does whose server has gone. It needs root.

    with StallingFileSystem(folder_of_files, mount_point) as mount:
        spawn(*mount.enter, mount.path / "program")
        with mount.stalled():
            ...

The mount exists only in a mount namespace of its own, so nothing else can hang on it or leave it behind.
"""
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from support.paths import WORKLOADS
from support.programs import background, wait_until


class StallingFileSystem:
    """Shows the files of one folder, read-only. `enter` goes before a command that is to see them."""

    def __init__(self, source, path):
        self.source, self.path = Path(source).resolve(), Path(path).resolve()
        self.resources = contextlib.ExitStack()

    def __enter__(self):
        self.path.mkdir(exist_ok=True)
        with contextlib.ExitStack() as resources:
            self.server = resources.enter_context(background(
                "unshare", "--mount", sys.executable, WORKLOADS / "fuse_server.py", self.source, self.path,
                stdout=subprocess.PIPE))
            assert self.server.stdout.readline() == b"mounted\n", "FUSE needs root and /dev/fuse"
            self.resources = resources.pop_all()
        self.enter = ["nsenter", f"--target={self.server.pid}", "--mount", f"--wdns={self.path.parent}"]
        return self

    def __exit__(self, *_):
        """The server's end fails every call that still waits for it."""
        self.resources.close()

    def stall(self):
        os.kill(self.server.pid, signal.SIGSTOP)
        stat = Path(f"/proc/{self.server.pid}/stat")
        wait_until(lambda: ") T " in stat.read_text(), "the file system to stop")

    def resume(self):
        os.kill(self.server.pid, signal.SIGCONT)

    @contextlib.contextmanager
    def stalled(self):
        self.stall()
        try:
            yield
        finally:
            self.resume()
