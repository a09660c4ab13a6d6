"""The daemon and the files that its targets map: twins, stalled mounts, plugins and losses."""
import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.programs import wait_until
from support.recording import cpu_seconds
from support.stalling_fs import StallingFileSystem

STALLED = "its file system was not answering"
BRISK = ["-F", 499, "--window", "200ms"]


def copy(source, path):
    path.parent.mkdir(exist_ok=True)
    return Path(shutil.copy(source, path))


def warm(process):
    wait_until(lambda: cpu_seconds(process.pid) > 0.03, "the workload to start")
    return process


def wait_for_stack(daemon, process, *frames, count=20):
    query = f"only=pid={process.pid}"
    wait_until(lambda: daemon.folded(query).count(*frames) >= count, f"stacks in {frames}")


def modules_noted(daemon, cause):
    notes = json.loads(daemon.get("/v1/profile?format=json").body)["quality"]["notes"]
    return {Path(note["module"]).name for note in notes if cause in note["cause"]}


def files_held(pid, folder):
    held = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            held.add(os.readlink(link))
    return {path for path in held if path.startswith(f"{folder}/")}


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


@pytest.mark.parametrize("when", ["running", pytest.param("starting", marks=pytest.mark.long)])
def test_a_stalled_file_system_costs_only_its_own_modules(tmp_path, spawn, workload, mount, when):
    remote = warm(spawn(*mount.enter, mount.path / "remote"))
    healthy = warm(spawn(workload("phases.c")))
    if when == "starting":
        mount.stall()
    with Daemon(tmp_path / "state", "-p", f"{remote.pid},{healthy.pid}", *BRISK) as daemon:
        if when == "running":
            wait_for_stack(daemon, remote, "_start", "main", "early")
        with mount.stalled():
            for process in (remote, healthy):
                process.send_signal(signal.SIGUSR1)
            daemon.wait_for_windows(3)
            wait_for_stack(daemon, healthy, "_start", "main", "late")
            wait_until(lambda: modules_noted(daemon, STALLED), "a note about the stall")
            assert modules_noted(daemon, STALLED) == {"remote"}
            daemon.wait_for_log(f"remote: {STALLED}")
            assert not modules_noted(daemon, "gone") | modules_noted(daemon, "could not be read")
            assert daemon.folded(f"only=pid={healthy.pid}").share("[truncated]") < 0.05
            memory = json.loads(daemon.get("/v1/timeline?metric=rss&by=pid").body)["series"]
            assert {int(each["name"]) for each in memory if each["values"][-1]} == {remote.pid, healthy.pid}
        wait_for_stack(daemon, remote, "_start", "main", "late")


@pytest.mark.long
@pytest.mark.parametrize("stuck_in", ["open", "close"])
def test_a_process_that_is_stuck_in_exec_holds_nothing_up(tmp_path, spawn, workload, mount, stuck_in):
    """On older kernels, an exec closes files while it holds the lock that /proc/PID/stat waits for."""
    remote = mount.path / "remote"
    held, program = (os.devnull, remote) if stuck_in == "open" else (remote, workload("phases.c"))
    script = f"import os; os.open('{held}', 0); print(flush=True); os.read(0, 1); os.execl('{program}', 'a')"
    shell = spawn(*mount.enter, sys.executable, "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    shell.stdout.readline()
    healthy = warm(spawn(workload("phases.c")))
    with Daemon(tmp_path / "state", "-p", f"{shell.pid},{healthy.pid}", *BRISK) as daemon:
        with mount.stalled():
            shell.stdin.close()
            healthy.send_signal(signal.SIGUSR1)
            wait_for_stack(daemon, healthy, "_start", "main", "late", count=1000)
        wait_for_stack(daemon, shell, "_start", "main", "early")


class PluginHost:
    def __init__(self, process, plugin, folder):
        self.process, self.plugin, self.folder = process, plugin, folder

    def tell(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "\n"

    def load(self, count):
        """Each has a build id of its own, as plugins do."""
        self.folder.mkdir(exist_ok=True)
        for number in range(count):
            path = self.folder / f"{number}.so"
            path.write_bytes(self.plugin.read_bytes().replace(b"pluginid", b"%08d" % number))
            self.tell(f"load {path}")


@pytest.fixture
def host(spawn, workload, tmp_path, can_sample):
    plugin = workload("phases.c", "-shared", "-fPIC", f"-Wl,--build-id=0x{b'pluginid'.hex()}")
    process = spawn(workload("plugin_host.c"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return PluginHost(process, plugin, tmp_path / "plugins")


@pytest.mark.long
def test_unloaded_and_deleted_plugins_are_released(tmp_path, host):
    with Daemon(tmp_path / "state", "-p", host.process.pid, *BRISK) as daemon:
        host.load(50)
        host.tell("run")
        wait_for_stack(daemon, host.process, "main", "run_all", "early")
        assert len(files_held(daemon.process.pid, host.folder)) == 50
        host.tell("unload")
        shutil.rmtree(host.folder)
        wait_until(lambda: not files_held(daemon.process.pid, host.folder), "the plugins to be released")


def test_running_out_of_files_is_given_as_the_cause(tmp_path, host):
    limit = 128 + 8 * os.cpu_count()
    with Daemon(tmp_path / "state", "-p", host.process.pid, *BRISK,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))) as daemon:
        host.load(limit)
        host.tell("run")
        daemon.wait_for_windows(1)
        assert len(files_held(daemon.process.pid, host.folder)) <= limit / 2
        assert modules_noted(daemon, "too many files open")
        assert not modules_noted(daemon, "gone") | modules_noted(daemon, "could not be read")
        assert daemon.folded().count("main", "run_all", "early") > 0
        assert "exited" not in daemon.log


@pytest.mark.long
def test_one_loss_does_not_cause_the_next(tmp_path, host, spawn, workload):
    burner = spawn(workload("phases.c"))
    with Daemon(tmp_path / "state", "-p", f"{host.process.pid},{burner.pid}", "-F", 999) as daemon:
        host.load(1000)
        host.tell(*["fork"] * 500)
        daemon.wait_for_samples(1000)
        daemon.process.send_signal(signal.SIGSTOP)
        stopped_at = cpu_seconds(burner.pid)
        wait_until(lambda: cpu_seconds(burner.pid) > stopped_at + 3, "the rings to overflow")
        daemon.process.send_signal(signal.SIGCONT)
        daemon.wait_for_status(lambda status: status["quality"]["lost"], "the loss")

        def is_calm():
            before, after = daemon.status()["quality"], daemon.wait_for_samples(1000)["quality"]
            return after["lost"] == before["lost"] and after["truncated"] - before["truncated"] < 10

        wait_until(is_calm, "whole stacks, and no more loss", timeout=120)
