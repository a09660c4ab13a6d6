"""What kills, a full disk, deletion, damage and a second daemon do to history."""
import errno
import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

from support.daemon import SMOLDERD, Daemon, SmallDisk
from support.folded import Folded
from support.programs import run, run_smolder, wait_until


def samples_on_disk(state):
    folded = run_smolder("query", "--state-dir", state, "--since", "1h", "--format", "folded").stdout
    return Folded.parse(folded).total


@pytest.mark.parametrize("kills", [5, pytest.param(200, marks=pytest.mark.long)])
def test_a_kill_loses_at_most_the_open_window(tmp_path, busy_pid, kills):
    moments = random.Random(kills)
    arguments = [tmp_path / "state", "-p", busy_pid, "-F", 999, "--window", "100ms"]
    kept = 0
    for _ in range(kills):
        if moments.random() < 0.3:
            with Daemon(*arguments).resources:  # This one is killed while it starts.
                time.sleep(moments.uniform(0, 0.03))
        with Daemon(*arguments) as daemon:
            # Once two more windows are saved, every sample that was counted before is in a closed one.
            closed = daemon.wait_for_samples(1)["quality"]["samples"]
            daemon.wait_for_windows(2)
            time.sleep(moments.uniform(0, 0.1))
            daemon.process.kill()
            daemon.process.wait()
            assert "it is damaged\n" not in daemon.log
        before, kept = kept, samples_on_disk(daemon.state)
        assert kept >= before + closed


def test_a_second_daemon_leaves_the_history_alone(tmp_path, busy_pid):
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "200ms") as daemon:
        daemon.wait_for_samples(10)
        for socket in [daemon.socket, daemon.folder / "other"]:
            errors = run(SMOLDERD, "--config", "/dev/null", "-p", busy_pid, "--state-dir", daemon.state,
                         "--socket", socket, status=1).stderr
            assert f"cannot keep history in {daemon.state}" in errors and "--state-dir" in errors
        status = daemon.wait_for_windows(2)
        assert daemon.folded().total >= status["quality"]["samples"]


def test_a_damaged_segment_is_reported_and_harms_no_other(tmp_path, busy_pid):
    state, totals = tmp_path / "state", []
    for _ in range(2):
        with Daemon(state, "-p", busy_pid, "--window", "100ms") as daemon:
            totals.append(daemon.wait_for_samples(20)["quality"]["samples"])
    first, second = sorted(state.glob("*.smol"))[0], sorted(state.glob("*.smol"))[-1]
    sound = second.read_bytes()
    content = first.read_bytes()
    first.write_bytes(content[:len(content) // 2] + b"\xff" * (len(content) - len(content) // 2))

    with Daemon(state, "-p", busy_pid, "--window", "100ms") as daemon:
        assert f"{first.name}: it is damaged" in daemon.log
        status = daemon.wait_for_samples(10)
        assert daemon.folded().total >= totals[1] + status["quality"]["samples"]
    assert second.read_bytes() == sound


def test_sampling_goes_on_through_a_full_disk_and_nothing_is_lost(as_root, tmp_path, busy_pid, smolder):
    state = tmp_path / "state"
    state.mkdir()
    small_disk = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs -o size=1m small "$0"; exec "$@"', state]
    with Daemon(state, "-p", busy_pid, "-F", 999, "--window", "100ms", wrapper=small_disk) as daemon:
        inside = Path(f"/proc/{daemon.process.pid}/root{state}")
        daemon.wait_for_windows(2)
        with pytest.raises(OSError) as failure:
            (inside / "filler").write_bytes(os.urandom(2 << 20))
        assert failure.value.errno == errno.ENOSPC
        daemon.wait_for_status(lambda status: status["history"]["unsaved_windows"] >= 3, "the disk to fill")
        status = daemon.wait_for_samples(50)
        assert daemon.folded().total >= status["quality"]["samples"]
        assert "No space left" in smolder("status", "--socket", daemon.socket).stdout
        assert daemon.log.count("No space left") == 1

        (inside / "filler").unlink()
        daemon.wait_for_log("history is being written again")
        assert samples_on_disk(inside) >= status["quality"]["samples"]
        assert daemon.folded().total <= daemon.status()["quality"]["samples"]


@pytest.mark.parametrize("victim", [".", "lock", "*.smol"])
def test_what_is_deleted_under_the_daemon_is_made_again(tmp_path, busy_pid, victim):
    state = tmp_path / "state"
    with Daemon(state, "-p", busy_pid, "-F", 999, "--window", "100ms") as daemon:
        daemon.wait_for_windows(2)
        daemon.process.send_signal(signal.SIGSTOP)  # Or it may be back before the folder is empty.
        os.waitpid(daemon.process.pid, os.WUNTRACED)
        if victim == ".":
            shutil.rmtree(state)
        else:
            for path in state.glob(victim):
                path.unlink()
        daemon.process.send_signal(signal.SIGCONT)
        daemon.get("/v1/profile")
        daemon.wait_for_log("was deleted or replaced, so it is made again")
        before = daemon.status()["quality"]["samples"]
        after = daemon.wait_for_samples(50)["quality"]["samples"]
        daemon.wait_for_windows(2)
        assert samples_on_disk(state) >= after - before
        assert daemon.get("/healthz").text == "ok\n" and daemon.log.count("made again") == 1
        errors = run(SMOLDERD, "--config", "/dev/null", "-p", busy_pid, "--state-dir", state,
                     "--socket", daemon.folder / "other", status=1).stderr
        assert f"cannot keep history in {state}" in errors


def test_windows_wait_while_the_folder_cannot_be_made_again(tmp_path, busy_pid):
    parent = tmp_path / "parent"
    (tmp_path / "first").mkdir()
    (tmp_path / "second").mkdir()
    parent.symlink_to("first")
    with Daemon(parent / "state", "-p", busy_pid, "-F", 999, "--window", "100ms") as daemon:
        daemon.wait_for_windows(1)
        (tmp_path / "dangling").symlink_to("nowhere")
        (tmp_path / "dangling").rename(parent)
        before = daemon.wait_for_status(lambda status: status["history"]["unsaved_windows"], "a failure")
        after = daemon.wait_for_samples(50)
        waiting = after["quality"]["samples"] - before["quality"]["samples"]
        assert daemon.folded().total >= waiting
        assert daemon.get("/healthz", status=503).text.startswith("disk: cannot keep history in")
        (tmp_path / "second").rename(tmp_path / "nowhere")
        daemon.wait_for_log("history is being written again")
    assert samples_on_disk(parent / "state") >= waiting


@pytest.fixture
def disk(as_root, tmp_path):
    with SmallDisk(tmp_path / "disk") as small:
        yield small


def wait_for_unsaved(daemon, count):
    return daemon.wait_for_status(lambda status: status["history"]["unsaved_windows"] >= count, "a backlog")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "kill"])
def test_a_restart_keeps_the_windows_that_wait_out_a_full_disk(disk, busy_pid, ending):
    arguments = [disk.path, "-p", busy_pid, "-F", 999, "--window", "100ms"]
    with Daemon(*arguments) as first:
        first.wait_for_windows(1)
        disk.fill()
        wait_for_unsaved(first, 1)
        status = first.wait_for_samples(100)
        closed = status["quality"]["samples"]
        wait_for_unsaved(first, status["history"]["unsaved_windows"] + 2)
        first.process.send_signal(ending)
        first.process.wait()
        on_disk = samples_on_disk(disk.path)
        assert on_disk < closed

        with Daemon(*arguments, socket_path=first.socket) as second:
            assert second.folded().total >= closed
            assert "took over" in second.log
            disk.free()
            second.wait_for_status(lambda status: not status["history"]["unsaved_windows"], "room")
        assert not list(first.folder.glob("*.unsaved"))
    report = json.loads(run_smolder("query", "--state-dir", disk.path, "--format", "json").stdout)
    assert report["quality"]["samples"] >= closed
    assert not [note for note in report["quality"]["notes"] if "clock" in note["cause"]], "saved twice"


@pytest.mark.long
def test_dropped_windows_are_reported_as_lost_in_their_own_range(disk, can_sample, spawn, workload, smolder):
    target = spawn(workload("maze.c"))
    with Daemon(disk.path, "-p", target.pid, "-F", 1999, "--window", "100ms") as daemon:
        daemon.wait_for_windows(1)
        disk.fill()
        wait_for_unsaved(daemon, 1)
        began = time.time()
        wait_until(lambda: daemon.metric("windows_dropped_total") >= 4, "drops", timeout=300)
        target.send_signal(signal.SIGSTOP)
        assert "are being dropped" in daemon.log

        def quality(*place):
            return json.loads(smolder("query", *place, "--format=json", "--focus=none").stdout)["quality"]

        early = ["--since", f"@{began:.3f}", "--until", f"@{began + 0.1:.3f}"]
        waiting = quality("--socket", daemon.socket, *early)
        assert waiting["samples"] == 0 and waiting["lost"] > 0
        disk.free()
        daemon.wait_for_log("history is being written again")
        ended = time.time()
        daemon.wait_for_windows(3)
        counted = daemon.status()["quality"]
    saved = quality("--state-dir", disk.path, *early)
    assert (saved["samples"], saved["lost"]) == (0, waiting["lost"])
    assert "could not be written" in smolder("query", "--state-dir", disk.path, *early).stderr
    assert quality("--state-dir", disk.path, "--since", f"@{ended + 0.2:.3f}")["lost"] == 0
    assert quality("--state-dir", disk.path, "--since", "1h")["lost"] == counted["lost"]
