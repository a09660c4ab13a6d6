"""The daemon and the files that its targets map: twins, stalled mounts, plugins and losses."""
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.programs import wait_until
from support.recording import cpu_seconds
from support.stalling_fs import StallingFileSystem

BRISK = ["-F", 499, "--window", "200ms"]


def copy(source, path):
    path.parent.mkdir(exist_ok=True)
    return Path(shutil.copy(source, path))


def warm(process):
    wait_until(lambda: cpu_seconds(process.pid) > 0.03, "the workload to start")
    return process


def wait_for_stack(daemon, process, *frames, count=20):
    wait_until(lambda: daemon.folded(f"only=pid={process.pid}").count(*frames) >= count, f"stacks in {frames}")


def test_overwriting_a_program_does_nothing_to_its_twin(tmp_path, spawn, workload, can_sample):
    first, twin = (warm(spawn(copy(workload("phases.c"), tmp_path / name / "app"))) for name in "ab")
    with Daemon(tmp_path / "state", "-p", f"{first.pid},{twin.pid}", *BRISK) as daemon:
        wait_for_stack(daemon, first, "main", "early")
        first.kill()
        first.wait()
        shutil.copy(workload("stacks.c"), tmp_path / "a/app")
        twin.send_signal(signal.SIGUSR1)
        wait_for_stack(daemon, twin, "_start", "main", "late")
        assert daemon.folded(f"only=pid={twin.pid}").share("[truncated]") < 0.05


@pytest.fixture
def mount(tmp_path, workload, as_root):
    copy(workload("phases.c"), tmp_path / "served/remote")
    with StallingFileSystem(tmp_path / "served", tmp_path / "mount") as mount:
        yield mount


@pytest.mark.long
def test_a_process_that_is_stuck_in_exec_holds_nothing_up(tmp_path, spawn, workload, mount):
    shell = spawn(*mount.enter, "sh", "-c", f"echo; read go; exec {mount.path}/remote",
                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    shell.stdout.readline()
    healthy = warm(spawn(workload("phases.c")))
    with Daemon(tmp_path / "state", "-p", f"{shell.pid},{healthy.pid}", *BRISK) as daemon:
        with mount.stalled():
            shell.stdin.close()
            healthy.send_signal(signal.SIGUSR1)
            wait_for_stack(daemon, healthy, "_start", "main", "late", count=200)
        wait_for_stack(daemon, shell, "_start", "main", "early")
