"""What kills, a full disk, damage and a second daemon do to history."""
import errno
import os
import random
import time
from pathlib import Path

import pytest

from support.daemon import SMOLDERD, Daemon
from support.folded import Folded
from support.programs import run, run_smolder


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
