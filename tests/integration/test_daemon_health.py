"""What /healthz, the metrics and the service manager are told when a stage of the pipeline stops."""
import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import time
from pathlib import Path

import pytest

from support.daemon import Daemon, SmallDisk
from support.programs import find_thread, wait_until

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_FOR_THREADS = 17, 0x4206, 0x4207, 0x40000000
PIDFD_GETFD, PERF_EVENT_DISABLE = 438, 0x2401
LIMIT = 3
CHECKS_IN_LIMIT = 4


class Manager:
    """Stands in for systemd's end of the watchdog."""

    def __init__(self, listener):
        self.listener = listener
        listener.bind("")
        listener.setblocking(False)
        self.environment = dict(os.environ, NOTIFY_SOCKET="@" + listener.getsockname()[1:].decode(),
                                WATCHDOG_USEC=str(LIMIT * 10**6))
        self.messages = []

    def has_heard(self, message, count=1):
        """The socket holds only a few messages, so call this while waiting for anything else."""
        with contextlib.suppress(BlockingIOError):
            while True:
                self.messages.append(self.listener.recv(4096).decode())
        return self.messages.count(message) >= count

    def expect_no_restart(self, checks):
        self.has_heard("")
        wanted = self.messages.count("WATCHDOG=1") + checks
        wait_until(lambda: self.has_heard("WATCHDOG=1", wanted) or self.has_heard("WATCHDOG=trigger"), "news")
        assert not self.has_heard("WATCHDOG=trigger")


@pytest.fixture
def manager():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        yield Manager(listener)


@pytest.fixture
def start(tmp_path, busy_pid, manager):
    def start_daemon(state=tmp_path / "state", window="100ms"):
        return Daemon(state, "-p", busy_pid, "-F", 999, "--window", window, env=manager.environment)
    return start_daemon


@contextlib.contextmanager
def holding(daemon, thread):
    tid = find_thread(daemon.process.pid, thread)
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, tid, None, None) == 0 and ptrace(PTRACE_INTERRUPT, tid, None, None) == 0
    os.waitpid(tid, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, tid, None, None)


def wait_for_failure(daemon, manager, *stages):
    def complaint():
        manager.has_heard("")
        text = daemon.get("/healthz", status=None).text
        return text.split(":")[0] in stages and text

    text = wait_until(complaint, f"{stages} to fail")
    stage = text.split(":")[0]
    assert daemon.metric("sampling") == 0 and daemon.metric(f'stage_failing{{stage="{stage}"}}') == 1
    return text


def wait_for_recovery(daemon):
    wait_until(lambda: daemon.get("/healthz", status=None).status == 200, "recovery")
    assert daemon.metric("sampling") == 1 and not any(daemon.status()["stages"].values())


def test_a_full_disk_is_unhealthy_but_no_reason_to_restart(as_root, tmp_path, start, manager, smolder):
    with SmallDisk(tmp_path / "disk", "1m") as disk, start(disk.path) as daemon:
        daemon.wait_for_windows(1)
        disk.fill()
        assert "No space left" in wait_for_failure(daemon, manager, "disk")
        assert "disk: cannot save" in smolder("status", "--socket", daemon.socket).stdout
        assert "heavy" in smolder("top", "--socket", daemon.socket, "--interval", "200ms", "-n", 2).stdout
        manager.expect_no_restart(CHECKS_IN_LIMIT + 1)
        disk.free()
        wait_for_recovery(daemon)


@pytest.mark.long
def test_a_disk_that_does_not_answer_is_unhealthy_but_no_reason_to_restart(tmp_path, start, manager):
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with start() as daemon:
        # Opening a file waits for whoever has a lease on it.
        with open(tmp_path / "leased", "w") as leased:
            fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            os.rename(leased.name, daemon.state / "lock")
            assert "saving has stalled" in wait_for_failure(daemon, manager, "disk")
            manager.expect_no_restart(4 * CHECKS_IN_LIMIT)
            assert "saving has stalled" in daemon.log
        signal.signal(signal.SIGIO, previous)
        wait_for_recovery(daemon)


@pytest.mark.long
def test_a_writer_that_takes_no_windows_is_unhealthy(start, manager):
    with start() as daemon:
        daemon.wait_for_windows(1)
        with holding(daemon, "writer"):
            assert "the writer has been stopped" in wait_for_failure(daemon, manager, "naming", "disk")
        wait_for_recovery(daemon)


@pytest.mark.long
def test_a_hung_collector_asks_for_a_restart(start, manager):
    with start() as daemon:
        daemon.wait_for_windows(1)
        with holding(daemon, "collector"):
            wait_until(lambda: manager.has_heard("WATCHDOG=trigger"), "the watchdog")
            assert "the collector is hung" in daemon.log
            assert "it has been stopped" in wait_for_failure(daemon, manager, "collector")
        wait_for_recovery(daemon)


@pytest.mark.long
def test_events_that_stop_under_a_busy_target_ask_for_a_restart(as_root, start, manager):
    with start(window="4s") as daemon, open(os.pidfd_open(daemon.process.pid)) as process:
        daemon.wait_for_samples(10)
        for link in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if "perf_event" in os.readlink(link):
                    event = ctypes.CDLL(None).syscall(PIDFD_GETFD, process.fileno(), int(link.name), 0)
                    fcntl.ioctl(event, PERF_EVENT_DISABLE)
                    os.close(event)
        assert "no samples arrive" in wait_for_failure(daemon, manager, "events")
        wait_until(lambda: manager.has_heard("WATCHDOG=trigger"), "the watchdog")
        assert "samples have stopped arriving" in daemon.log


@pytest.mark.long
def test_a_pause_of_the_whole_daemon_is_no_reason_to_restart(start, manager):
    with start() as daemon:
        manager.expect_no_restart(1)
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(LIMIT + 1)
        daemon.process.send_signal(signal.SIGCONT)
        manager.expect_no_restart(2)
        wait_for_recovery(daemon)
