"""Waits in history: smolderd's looks at its own tests' threads, and the queries that draw them."""
import json
import os
import signal
import subprocess
import time

import pytest

from support.daemon import SMOLDERD, Daemon
from support.folded import Folded
from support.limits import Group
from support.paths import WORKLOADS
from support.programs import background, run, wait_until
from support.stalling_fs import StallingFileSystem
from support.waits import idlers

pytestmark = pytest.mark.usefixtures("as_root")
OFTEN = ["--waits", 20, "--window", "500ms"]
REASONS = ["lock", "socket", "pipe", "poll", "timer", "child"]


def waits_of(daemon, parameters=""):
    reply = daemon.get(f"/v1/profile?format=folded&kind=off-cpu&{parameters}", status=None)
    return Folded.parse(reply.text if reply.status == 200 else "")


def next_windows(daemon, count):
    """The parameters for that many whole windows from now on, once they are over."""
    start = (int(time.time() * 2) + 1) / 2
    wait_until(lambda: time.time() > start + count / 2, "the windows to end")
    return f"since=@{start}&until=@{start + count / 2}"


def test_threads_that_never_wake_keep_their_stacks_and_reasons_in_every_window(tmp_path, smolder):
    with idlers("reasons") as process, Daemon(tmp_path / "state", "-p", process.pid, *OFTEN) as daemon:
        assert daemon.status()["waits"] == {"frequency": 20, "reason": None, "remedy": None}
        wait_until(lambda: waits_of(daemon).count("in_child"), "the first look")
        later = waits_of(daemon, "by=reason&" + next_windows(daemon, 3))
        both = smolder("query", "--socket", daemon.socket, "--wall", "--format", "folded").stdout
        assert "futex_wait" in smolder("top", "--socket", daemon.socket, "--off-cpu", "-n", 1).stdout
        assert not daemon.folded().count("in_lock")
    for reason in REASONS:
        assert later.count(reason, "start_thread", f"in_{reason}") == later.count(f"in_{reason}") > 0
    assert later.count("in_lock") == pytest.approx(1_500_000, rel=0.25)
    assert not later.count("[truncated]") and Folded.parse(both).count("in_lock")
    for flag in "--off-cpu", "--wall":
        text = smolder("query", "--state-dir", daemon.state, flag).stdout
        assert "estimated from samples of each thread's state" in text and "in_pipe" in text


def test_wall_time_adds_running_threads_to_waiting_ones(tmp_path):
    with idlers("spin", 1) as process, Daemon(tmp_path / "state", "-p", process.pid, *OFTEN) as daemon:
        wait_until(lambda: waits_of(daemon).total, "the first look")
        wall = daemon.folded("kind=wall&by=state&" + next_windows(daemon, 3))
    assert wall.count("in_spin") == pytest.approx(1_500_000, rel=0.4)
    assert wall.count("running", "in_spin") and wall.count("sleeping", "main")


@pytest.mark.long
def test_a_thread_that_the_look_displaces_is_not_waiting(tmp_path):
    with Group("shared") as group:
        group.favour()
        beside = [*group.enter, "taskset", "-c", "0"]
        with idlers("spin", 1, wrapper=beside) as process, \
                Daemon(tmp_path / "state", "-p", process.pid, *OFTEN, wrapper=beside) as daemon:
            wait_until(lambda: waits_of(daemon).total, "the first look")
            folded = waits_of(daemon, next_windows(daemon, 6))
    print(folded)
    assert folded.count("in_spin") < folded.count("main") / 2


def test_a_cgroup_target_has_only_its_threads_and_throttling_is_told_apart(tmp_path):
    with Group("waits") as group, idlers("reasons"), idlers("spin", 1, wrapper=group.enter) as process:
        group.limit_cpu(0.02)
        with Daemon(tmp_path / "state", "--cgroup", group.folder, *OFTEN) as daemon:
            wait_until(lambda: waits_of(daemon, "by=reason").count("throttled", "in_spin") > 500_000,
                       "throttling")
            assert waits_of(daemon, "by=pid").roots == {str(process.pid)}


def test_children_that_live_for_a_moment_are_seen(tmp_path, spawn):
    shell = spawn("sh", "-c", "while :; do sleep 0.1; done")
    with Daemon(tmp_path / "state", "-p", shell.pid, *OFTEN) as daemon:
        wait_until(lambda: waits_of(daemon).total, "the first look")
        folded = waits_of(daemon, "by=comm,reason&" + next_windows(daemon, 3))
    assert folded.count("sleep", "timer") > folded.count("sh", "child") / 2 > 0


def test_one_thread_of_a_process(tmp_path):
    with idlers("reasons") as process:
        tid = max(map(int, os.listdir(f"/proc/{process.pid}/task")))
        with Daemon(tmp_path / "state", "-t", tid, *OFTEN) as daemon:
            assert wait_until(lambda: waits_of(daemon, "by=tid").roots, "the first look") == {str(tid)}


def test_python_that_was_asleep_before_the_daemon_started_has_its_functions(tmp_path, spawn):
    script = "import time\ndef nap():\n    print(flush=True)\n    time.sleep(1000)\nnap()"
    python = spawn("/usr/bin/python3", "-Sc", script, stdout=subprocess.PIPE)
    python.stdout.readline()
    with Daemon(tmp_path / "state", "-p", python.pid, *OFTEN) as daemon:
        wait_until(lambda: waits_of(daemon).count("nap (<string>:2)_[j]"), "Python's frames")


@pytest.mark.long
def test_each_runtime_has_its_functions(tmp_path, spawn):
    programs = {"lua": "luajit", "py": "/usr/bin/python3 -S", "php": "php -n", "rb": "ruby --disable-gems",
                "js": "node"}
    pids = [spawn(*program.split(), WORKLOADS / f"alternate/alternate.{end}", cwd=tmp_path).pid
            for end, program in programs.items()]

    def named():
        frames = waits_of(daemon).frames
        return {end for end in programs for frame in frames if "alternate (" in frame and f".{end}:" in frame}

    with Daemon(tmp_path / "state", "-p", ",".join(map(str, pids)), *OFTEN) as daemon:
        wait_until(lambda: named() == set(programs), "every runtime")


def test_a_stray_frame_pointer_into_a_stalled_file_system_is_not_followed(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/data").write_bytes(bytes(4096))
    with StallingFileSystem(tmp_path / "files", tmp_path / "mount") as mount, \
            idlers("stray", mount.path / "data", wrapper=mount.enter) as process, mount.stalled(), \
            Daemon(tmp_path / "state", "-p", process.pid, *OFTEN) as daemon:
        wait_until(lambda: waits_of(daemon).count("in_stray") > 500_000, "looks at it")


@pytest.mark.long
def test_looks_that_were_missed_are_reported(tmp_path):
    with idlers("reasons") as process, Daemon(tmp_path / "state", "-p", process.pid, *OFTEN) as daemon:
        wait_until(lambda: waits_of(daemon).total, "the first look")
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        daemon.process.send_signal(signal.SIGCONT)
        quality = json.loads(daemon.get("/v1/profile?format=json&kind=off-cpu").body)["quality"]
    assert quality["lost"] > 30 * len(REASONS) and "could not look" in str(quality["notes"])


@pytest.mark.long
def test_why_does_not_take_missed_looks_for_calm(tmp_path):
    with idlers("reasons") as process, Daemon(tmp_path / "state", "-p", process.pid, *OFTEN) as daemon:
        def has_waits(since, until):
            times = f"since=@{since:.3f}&until=@{until:.3f}&baseline-since=@{began:.3f}"
            return json.loads(daemon.get(f"/v1/why?format=json&{times}").body)["has_waits"]

        wait_until(lambda: waits_of(daemon).total, "the first look")
        began = time.time()
        time.sleep(6)
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        daemon.process.send_signal(signal.SIGCONT)
        daemon.wait_for_windows(2)
        assert has_waits(began + 3, began + 5) and not has_waits(began + 7, began + 8.5)


@pytest.mark.long
def test_past_the_budget_of_copies_totals_hold(tmp_path):
    with idlers("pool", 1001, 1000) as process, \
            Daemon(tmp_path / "state", "-p", process.pid, "--waits", 10, "--window", "500ms") as daemon:
        wait_until(lambda: waits_of(daemon).total, "the first look")
        wait_until(lambda: "a random share" in daemon.get("/v1/profile?format=json&kind=off-cpu").text,
                   "thinning")
        folded = waits_of(daemon, next_windows(daemon, 10))
    # The main thread is seen at every look, so it measures how much time the looks stand for.
    assert folded.total / folded.count("main") == pytest.approx(1001, rel=0.15)


def test_a_reload_turns_waits_off_and_queries_say_what_is_there(tmp_path, smolder):
    config = tmp_path / "config"
    config.write_text("waits = 20\n")
    with idlers("reasons") as process, \
            Daemon(tmp_path / "state", "-p", process.pid, "--config", config) as daemon:
        wait_until(lambda: waits_of(daemon).total, "the first look")
        config.write_text("waits = off\n")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_status(lambda status: not status["waits"]["frequency"], "the reload")
        assert "none: --waits off was chosen" in smolder("status", "--socket", daemon.socket).stdout
        since = f"@{time.time() + 0.01:.3f}"
        time.sleep(0.1)
        refusal = smolder("query", "--socket", daemon.socket, "--wall", "--since", since, status=1).stderr
        assert "history has no waits" in refusal and "Its waits cover" in refusal
        assert "cpu, off-cpu or wall" in daemon.get("/v1/profile?kind=heap", status=400).text


def test_without_bpf_it_keeps_cpu_time_and_says_why_not_waits(tmp_path, unprivileged, smolder):
    with background(*unprivileged, "sleep", "60") as target, \
            Daemon(tmp_path / "state", "-p", target.pid, wrapper=unprivileged) as daemon:
        status = daemon.status()
        assert status["sampling"] and "CAP_BPF" in status["waits"]["reason"]
    assert "It has none at all" in smolder("query", "--state-dir", daemon.state, "--off-cpu", status=1).stderr


@pytest.mark.parametrize("value", ["", "on", "-1", "1e9", "nan", "1s"])
def test_a_bad_rate_is_refused(value):
    refusal = run(SMOLDERD, "--config", "/dev/null", "-p", os.getpid(), "--waits", value, status=2).stderr
    assert "or off" in refusal
