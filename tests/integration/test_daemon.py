"""smolderd's life: settings, signals, privileges and status."""
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from support.daemon import SMOLDERD, Daemon
from support.folded import Folded
from support.paths import ROOT
from support.programs import read_threads, run, wait_until

CAP_SYS_ADMIN = 1 << 21


def refusal(tmp_path, *arguments, status=2):
    return run(SMOLDERD, "--config", "/dev/null", "-p", os.getpid(), "--state-dir", "state",
               "--socket", "socket", *arguments, status=status, cwd=tmp_path).stderr


def children(pid):
    listed = " ".join(read_threads(pid, "children").values()).split()
    return {Path(f"/proc/{child}/comm").read_text().strip(): int(child) for child in listed}


def has_sys_admin(pid):
    """In any thread."""
    return any(int(status.split("CapPrm:")[1].split()[0], 16) & CAP_SYS_ADMIN
               for status in read_threads(pid, "status").values())


def test_sigterm_saves_the_open_window(tmp_path, busy_pid, smolder):
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "10m") as daemon:
        seen = wait_until(lambda: daemon.folded().count("main", "heavy"), "samples")
        daemon.stop()
        assert not daemon.socket.exists()
    saved = smolder("render", *daemon.state.glob("*.smol"), "--format", "folded").stdout
    assert Folded.parse(saved).count("main", "heavy") >= seen


def test_status_shows_target_coverage_disk_quality_and_cost(tmp_path, busy_pid, smolder):
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "200ms", "--max-disk", "5M") as daemon:
        daemon.wait_for_samples(20)
        text = smolder("status", env={**os.environ, "SMOLDER_SOCKET": str(daemon.socket)}).stdout
        status = json.loads(smolder("status", "--socket", daemon.socket, "--format", "json").stdout)
    for expected in [f"pid {busy_pid} (split), at 99 Hz", "Coverage   20", "of 5.0 MiB", "projected",
                     "0 lost", "of the time sampled", "of rings"]:
        assert expected in text
    assert status["sampling"] and len(status["history"]["covered"]) == 1
    segments = daemon.state.rglob("*.smol")
    assert 0 < status["history"]["bytes"] <= sum(path.stat().st_size for path in segments)
    assert all(value > 0 for value in status["cost"].values())


def test_status_says_how_to_start_the_daemon(smolder):
    assert "systemctl enable --now smolder" in smolder("status", "--socket", "absent", status=1).stderr
    assert "1 to 107 bytes" in smolder("status", "--socket", "x" * 200, status=2).stderr


def test_an_ordinary_user_is_told_about_the_group(as_root, tmp_path, busy_pid, build_dir):
    with Daemon(tmp_path / "state", "-p", busy_pid) as daemon:
        assert stat.S_IMODE(daemon.socket.stat().st_mode) & 0o007 == 0
        program = shutil.copy(build_dir / "bin/smolder", daemon.folder)
        errors = run(program, "status", "--socket", daemon.socket, status=1, user=65534, group=65534,
                     extra_groups=[], cwd="/").stderr
    assert "usermod -aG smolder" in errors


def test_sighup_applies_a_good_file_and_refuses_a_bad_one(tmp_path, busy_pid):
    config = tmp_path / "smolder.conf"
    config.write_text("# Comment\npid = 99999999\nwindow = 200ms\nretain=1d\n  max-disk=9M\nno-children\n")

    def reload(text, expected, count=1):
        config.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log(expected, count)
        status = daemon.status()
        assert status["target"] == f"pid {busy_pid} (split)" and status["history"]["max_bytes"] == 7 << 20
        return status["frequency"], status["history"]["retain_seconds"]

    with Daemon(tmp_path / "state", "-p", busy_pid, "--config", config, "--max-disk", "7M") as daemon:
        assert daemon.status()["history"]["retain_seconds"] == 86400
        assert reload("window = 200ms\nretain = 2h\nfreq = 499\n", "reloaded: sampling") == (499, 7200)
        assert reload("window = 200ms\nretain = 3h\nfreq = 499\n", "reloaded: sampling", 2) == (499, 10800)
        assert reload("freq = 49\n\nretain = soon\n", f"not reloaded: {config}:3: retain") == (499, 10800)
        assert reload("listen = 127.0.0.1:0\n", "listen cannot change") == (499, 10800)
        assert reload("window = 200ms\nfreq = 199\n", "reloaded: sampling", 3) == (199, 604800)
        daemon.wait_for_samples(20)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_config_lines_may_be_written_in_the_usual_ways(tmp_path, busy_pid, newline):
    lines = ["\ufeff# Comment", "[smolder]", "freq=49 # Hz", "\tretain = '2h' ; Short", 'window = "5s"']
    (tmp_path / "config").write_bytes(newline.join(lines).encode())
    with Daemon(tmp_path / "state", "-p", busy_pid, "--config", tmp_path / "config") as daemon:
        status = daemon.status()
    assert (status["frequency"], status["window_seconds"]) == (49, 5)
    assert status["history"]["retain_seconds"] == 7200


def test_every_key_of_the_example_file_is_an_option():
    keys = [line[1:].split(" = ")[0] for line in (ROOT / "systemd/smolder.conf").read_text().splitlines()
            if " = " in line]
    usage = run(SMOLDERD, "--help").stdout
    assert len(keys) > 5 and all(f"--{key} " in usage for key in keys)


@pytest.mark.parametrize("arguments, expected", [
    (["--listen", "0.0.0.0:0"], "needs a token"),
    (["--listen", "[::]:0"], "needs a token"),
    (["--listen", "4747"], "not ADDRESS:PORT"),
    (["--token-file", "/dev/null"], "does not hold a token"),
    (["--window", "1ms"], "100ms to 10m"),
    (["--max-disk", "100"], "less than 64K"),
    (["--push", "file:///etc/passwd"], "not an http"),
    (["--label", "a=b,c"], "not KEY=VALUE"),
    (["sleep"], "smolder record"),
])
def test_bad_settings_are_refused_before_anything_is_made(tmp_path, arguments, expected):
    assert expected in refusal(tmp_path, *arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text, expected", [
    ("retian = 3d\n", "config:1: unknown option 'retian'"),
    ("\r\nretain\r\n", "config:2: retain needs a value"),
    ("config = other\n", "unknown option 'config'"),
    ("[section\n", "config:1: this is not KEY = VALUE"),
    (f"label = a={'b' * 500}\nwindow = 0\n", "config:2: window"),
    ("retain = 1d\0", "not text"),
])
def test_a_bad_config_line_is_named(tmp_path, text, expected):
    (tmp_path / "config").write_text(text)
    assert expected in refusal(tmp_path, "--config", "config")


def test_a_socket_that_is_in_use_or_is_a_file_is_left_alone(tmp_path, busy_pid):
    (tmp_path / "socket").write_text("precious")
    assert "not a socket" in refusal(tmp_path, status=1)
    assert (tmp_path / "socket").read_text() == "precious"
    with Daemon(tmp_path / "first", "-p", busy_pid) as daemon:
        assert "another program is using it" in refusal(tmp_path, "--socket", daemon.socket, status=1)
        assert daemon.get("/healthz").text == "ok\n"


def test_history_is_served_after_the_target_exits(tmp_path, busy_pid):
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "200ms") as daemon:
        daemon.wait_for_samples(20)
        os.kill(busy_pid, signal.SIGKILL)
        daemon.wait_for_status(lambda status: status["target_exited"], "the exit")
        assert daemon.folded().count("main", "heavy")


@pytest.mark.long
def test_it_says_when_the_target_s_processes_are_too_brief_to_sample(tmp_path, spawn, busy_pid, smolder,
                                                                     unprivileged):
    shell = spawn(*unprivileged, "bash", "-c", "echo; while :; do /bin/true; done", stdout=subprocess.PIPE)
    shell.stdout.readline()
    with Daemon(tmp_path / "brief", "-p", shell.pid, "-F", 299, "--window", "1s",
                wrapper=unprivileged) as brief, \
            Daemon(tmp_path / "steady", "-p", busy_pid, "-F", 299, "--window", "1s") as steady:
        brief.wait_for_log("ran too briefly")
        assert "--cpu-wide" in smolder("query", "--socket", brief.socket).stderr
        steady.wait_for_windows(5)
        assert "too briefly" not in steady.log


def test_only_the_broker_keeps_cap_sys_admin(as_root, tmp_path, busy_pid):
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "10m") as daemon:
        broker = children(daemon.process.pid)["smolderd-broker"]
        assert has_sys_admin(broker) and not has_sys_admin(daemon.process.pid)
        os.kill(broker, signal.SIGKILL)
        assert daemon.process.wait(60) == 1 and "the broker has died" in daemon.log
        assert list(daemon.state.glob("*.smol"))


def test_it_notifies_and_feeds_the_watchdog(tmp_path, busy_pid):
    address = f"smolder-test-{os.getpid()}"
    environment = {**os.environ, "NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "400000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{address}")
        manager.settimeout(60)
        with Daemon(tmp_path / "state", "-p", busy_pid, env=environment) as daemon:
            assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            daemon.process.terminate()
            wait_until(lambda: manager.recv(99) == b"STOPPING=1", "the notice")
