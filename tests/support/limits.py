"""Cgroups of the tests' own that limit CPU time or memory, in whichever hierarchy has the controller."""
import contextlib
import os
import signal
from pathlib import Path

import pytest

from support.cgroups import cgroup_of
from support.programs import wait_until

PERIOD = 100_000


def _own_folder(controller):
    """Returns this process's cgroup for a controller of version 1, or None."""
    for _, mount, kind, options, *_ in map(str.split, Path("/proc/mounts").read_text().splitlines()):
        if kind == "cgroup" and controller in options.split(","):
            lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
            return Path(mount + next(path for _, names, path in lines if controller in names.split(",")))
    return None


class Group:
    """A context manager. Whatever is still in it at the end is killed."""

    def __init__(self, name):
        self.name = f"{name}-{os.getpid()}"
        parents = {controller: _own_folder(controller) for controller in ("cpu", "memory")}
        self.is_version1 = all(parents.values())
        unified = cgroup_of("self")
        # In version 2, only a cgroup without processes can pass controllers on.
        while not self.is_version1 and not {"cpu", "memory"} <= self._controllers(unified):
            unified = unified.parent
            if not (unified / "cgroup.procs").exists():
                pytest.skip("needs the cpu and memory controllers")
        self.folder = unified / self.name
        self.cpu, self.memory = (parent / self.name if self.is_version1 else self.folder
                                 for parent in parents.values())
        self.folders = {self.folder, self.cpu, self.memory}

    @staticmethod
    def _controllers(folder):
        return set((folder / "cgroup.subtree_control").read_text().split())

    def __enter__(self):
        for folder in self.folders:
            folder.mkdir()
        return self

    def __exit__(self, *_):
        self.remove()

    def remove(self):
        wait_until(self._try_to_remove, "the cgroups to empty")

    def _try_to_remove(self):
        for folder in self.folders:
            with contextlib.suppress(OSError):
                for pid in (folder / "cgroup.procs").read_text().split():
                    os.kill(int(pid), signal.SIGKILL)
                folder.rmdir()
        return not any(folder.exists() for folder in self.folders)

    @property
    def enter(self):
        """Words to put before a command, so that it runs inside."""
        script = "".join(f"echo $$ >{folder}/cgroup.procs; " for folder in self.folders) + 'exec "$@"'
        return ["sh", "-ec", script, "sh"]

    def favour(self):
        """Keeps the rest of a busy machine from making its processes wait."""
        name, weight = ("cpu.shares", "20480") if self.is_version1 else ("cpu.weight", "2000")
        (self.cpu / name).write_text(weight)

    def limit_cpu(self, cpus):
        """None lifts the quota."""
        if self.is_version1:
            (self.cpu / "cpu.cfs_quota_us").write_text(str(round(cpus * PERIOD) if cpus else -1))
        else:
            (self.cpu / "cpu.max").write_text(f"{round(cpus * PERIOD) if cpus else 'max'} {PERIOD}")

    def limit_memory(self, size):
        """It gets no swap either."""
        limits = {"memory.limit_in_bytes": size, "memory.swappiness": 0} if self.is_version1 else \
            {"memory.max": size, "memory.swap.max": 0}
        for name, value in limits.items():
            if (self.memory / name).exists():
                (self.memory / name).write_text(str(value))

    def throttled_seconds(self):
        counts = dict(map(str.split, (self.cpu / "cpu.stat").read_text().splitlines()))
        key, unit = ("throttled_time", 1e-9) if self.is_version1 else ("throttled_usec", 1e-6)
        return int(counts[key]) * unit
