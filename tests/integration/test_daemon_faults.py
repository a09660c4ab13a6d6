"""Through any mix of faults, what history kept and what it says it lost add up to what the target used.

SMOLDER_SEED varies the long test, and SMOLDER_FAULT_SECONDS sets its length.
"""
import bisect
import contextlib
import json
import os
import random
import shutil
import signal
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest

from support.cgroups import move, new_cgroup
from support.daemon import Daemon, SmallDisk
from support.programs import wait_until
from support.recording import ENDLESS, RING_FILLING_KIB, work
from support.stalling_fs import StallingFileSystem

RATE = 499
FAULT_SECONDS = int(os.environ.get("SMOLDER_FAULT_SECONDS", 600))


class Workloads:
    """Programs in one cgroup that write down their own CPU time as they go."""

    def __init__(self, folder, cgroup, spawn):
        self.folder, self.cgroup, self.spawn, self.logs = folder, cgroup, spawn, []

    def start(self, *command, way):
        log = self.folder / f"times-{len(self.logs)}"
        log.write_text(f"{time.time()} 0\n")
        self.logs.append(log)
        process = self.spawn(*command, log, way)
        move(process.pid, self.cgroup)
        return process

    def clock(self):
        """Gives a function from a time of day to the CPU seconds that all had used by then."""
        texts = [log.read_text() for log in self.logs]
        logs = [[tuple(map(float, line.split())) for line in text.splitlines()] for text in texts]
        return lambda moment: sum(log[max(bisect.bisect(log, (moment,)) - 1, 0)][1] for log in logs)


def account(daemon, since, until):
    """The range as it was rounded out, and its quality."""
    report = json.loads(daemon.get(f"/v1/profile?format=json&since=@{since}&until=@{until}").body)
    start, end = (datetime.fromisoformat(report[key]).timestamp() for key in ("start", "end"))
    return start, end, report["quality"]


def reported_seconds(quality):
    return (quality["samples"] + quality["lost"] + quality["throttled"]) / RATE


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "socket"


@pytest.fixture
def workloads(as_root, tmp_path, spawn):
    with new_cgroup("faults") as cgroup:
        yield Workloads(tmp_path, cgroup, spawn)


def test_a_stop_is_counted_on_its_own_range(tmp_path, can_sample, spawn, workload):
    busy_pid = spawn(workload("stacks.c"), "padded", ENDLESS, RING_FILLING_KIB).pid
    with Daemon(tmp_path / "state", "-p", busy_pid, "-F", RATE, "--window", "1s") as daemon:
        daemon.wait_for_windows(2)
        calm_until = int(time.time())
        daemon.process.send_signal(signal.SIGSTOP)
        work(busy_pid, 2.5)
        daemon.process.send_signal(signal.SIGCONT)
        daemon.wait_for_windows(2)
        _, stop_ended, stopped = account(daemon, calm_until + 1, calm_until + 2)
        assert account(daemon, calm_until - 1, calm_until)[2]["lost"] == 0
        assert account(daemon, int(stop_ended) + 1, int(stop_ended) + 60)[2]["lost"] == 0
    assert stopped["lost"] > 1.3 * RATE and stopped["coverage"] < 0.5
    assert not any("briefly" in note["cause"] for note in stopped["notes"])


@pytest.mark.parametrize("by_cgroup", [False, True])
def test_what_the_target_used_after_a_kill_is_lost(tmp_path, workloads, workload, socket_path, by_cgroup):
    target = workloads.start(workload("self_timed.c"), way="steady")
    arguments = [tmp_path / "state", "-F", RATE, "--window", "500ms",
                 *(["--cgroup", workloads.cgroup] if by_cgroup else ["-p", target.pid])]
    with Daemon(*arguments, socket_path=socket_path) as daemon:
        daemon.wait_for_windows(2)
        daemon.process.kill()
        daemon.process.wait()
    killed_at = int(time.time())
    work(target.pid, 0.7)
    with Daemon(*arguments, socket_path=socket_path) as daemon:
        daemon.wait_for_windows(1)
        start, end, quality = account(daemon, killed_at, killed_at + 60)
    used = workloads.clock()
    assert reported_seconds(quality) == pytest.approx(used(end) - used(start), rel=0.1)
    assert any("was killed" in note["cause"] and note["count"] > 0.6 * RATE for note in quality["notes"])
    assert os.listdir(socket_path.parent) == []


class Host:
    """Each fault is a context manager, and holds for as long as it is entered."""

    def __init__(self, start_daemon, disk, mount, workloads, program):
        self.start_daemon, self.disk, self.mount = start_daemon, disk, mount
        self.workloads, self.program = workloads, program
        self.daemon = start_daemon()

    @contextlib.contextmanager
    def stop(self):
        self.daemon.process.send_signal(signal.SIGSTOP)
        yield
        self.daemon.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def kill(self):
        self.daemon.process.kill()
        self.daemon.process.wait()
        yield
        self.daemon = self.start_daemon()

    @contextlib.contextmanager
    def full_disk(self):
        self.disk.fill()
        yield
        self.disk.free()

    @contextlib.contextmanager
    def stalled_file_system(self):
        """Each time with a program that the daemon has not met."""
        name = f"self_timed-{len(self.workloads.logs)}"
        shutil.copy(self.program, self.mount.source / name)
        process = self.workloads.start(*self.mount.enter, self.mount.path / name, way="steady")
        wait_until(lambda: self.workloads.logs[-1].read_text().count("\n") > 2, "it to warm up")
        with self.mount.stalled():
            yield
        process.kill()

    @contextlib.contextmanager
    def churn(self):
        processes = [self.workloads.start(self.program, way=way) for way in ("processes", "threads")]
        yield
        for process in processes:
            process.kill()


def mix_faults(host, choices, until):
    """Begins and ends faults at random, so that they overlap. The daemon has one of its own at a time."""
    places = [[host.stop, host.kill], [host.full_disk], [host.stalled_file_system], [host.churn]]
    holding = {}
    while time.time() < until:
        place = choices.choice([0, 0, 1, 2, 3])
        if place in holding:
            print(f"{time.time():.1f}: the end of fault {place}")
            holding.pop(place).close()
        else:
            fault = choices.choice(places[place])
            print(f"{time.time():.1f}: fault {place}, {fault.__name__}")
            holding[place] = contextlib.ExitStack()
            holding[place].enter_context(fault())
        time.sleep(choices.uniform(0.1, 4))
    for fault in holding.values():
        fault.close()


@pytest.mark.long
@pytest.mark.timeout(FAULT_SECONDS + 300)
def test_ten_minutes_of_faults(tmp_path, workloads, workload, socket_path):
    seed, seconds = int(os.environ.get("SMOLDER_SEED", 1)), FAULT_SECONDS
    program = workload("self_timed.c")
    (tmp_path / "remote").mkdir()
    with contextlib.ExitStack() as resources:
        disk = resources.enter_context(SmallDisk(tmp_path / "disk"))
        mount = resources.enter_context(StallingFileSystem(tmp_path / "remote", tmp_path / "mounted"))
        for _ in range(2):
            workloads.start(program, way="steady")
        host = Host(lambda: resources.enter_context(Daemon(
            disk.path / "state", "--cgroup", workloads.cgroup, "-F", RATE, "--window", "2s",
            socket_path=socket_path)), disk, mount, workloads, program)
        host.daemon.wait_for_windows(2)
        began = int(time.time())
        mix_faults(host, random.Random(seed), began + seconds)
        ended = int(time.time())
        host.daemon.wait_for_windows(2)
        used = workloads.clock()
        ranges = [account(host.daemon, since, min(since + length, ended))
                  for length in (10, 60, seconds) for since in range(began, ended - 9, length)]

    errors = {(start, end): reported_seconds(quality) / (used(end) - used(start)) - 1
              for start, end, quality in ranges}
    whole = ranges[-1][2]
    print(f"{len(errors)} ranges, off by {min(errors.values()):+.1%} to {max(errors.values()):+.1%}; {whole}")
    assert {span: error for span, error in errors.items() if abs(error) > 0.05} == {}
    for start, end, quality in ranges:
        kept = quality["samples"] / RATE / (used(end) - used(start))
        assert quality["coverage"] == pytest.approx(kept, abs=0.05)
    assert whole["lost"] > 0.1 * whole["samples"] and whole["samples"] > 0.3 * whole["lost"]
