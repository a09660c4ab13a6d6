"""Cgroups of the tests' own, in the unified hierarchy."""
import contextlib
import os
import subprocess
import sys
from pathlib import Path


def cgroup_of(pid):
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    mount = next(fields[1] for fields in mounts if fields[2] == "cgroup2")
    lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    return Path(mount + next(line[len("0::"):] for line in lines if line.startswith("0::")))


def move(pid, folder):
    (folder / "cgroup.procs").write_text(str(pid))


@contextlib.contextmanager
def new_cgroup(name):
    """A child of this process's cgroup. Whatever is still in it at the end moves back out."""
    folder = cgroup_of("self") / f"{name}-{os.getpid()}"
    folder.mkdir()
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            for pid in (folder / "cgroup.procs").read_text().split():
                move(pid, folder.parent)
            folder.rmdir()


@contextlib.contextmanager
def own_cgroup():
    """As root, Smolder samples the whole cgroup of a target that outgrows events on its threads.

    This keeps that to the processes that we start.
    """
    with contextlib.ExitStack() as stack:
        if os.geteuid() == 0:
            move(os.getpid(), stack.enter_context(new_cgroup("smolder-tests")))
        yield


if __name__ == "__main__":
    with own_cgroup():
        sys.exit(subprocess.call(sys.argv[1:]))
