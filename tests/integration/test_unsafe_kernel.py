"""On a kernel that they could lock up, BPF programs that read memory in an interrupt stay unloaded."""
import os

import pytest

from support.daemon import Daemon

pytestmark = pytest.mark.usefixtures("as_root")
REASON = "Linux 6.1.27 can lock up"
SPIN = "local function churn() while os.clock() < %s do for i = 1, 1e5 do end end end churn()"


@pytest.fixture(autouse=True)
def old_kernel(workload, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(workload("old_uname.c", "-shared", "-fPIC")))
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")


def test_lua_is_sampled_without_its_functions(record):
    recording = record("luajit", "-joff", "-e", SPIN % 0.3)
    assert REASON in recording.stderr and "6.1.36" in recording.stderr
    assert recording.folded.total and "churn" not in str(recording.folded)


def test_the_daemon_says_why_lua_functions_are_missing(spawn, tmp_path):
    target = spawn("luajit", "-joff", "-e", SPIN % 60)
    with Daemon(tmp_path / "state", "-p", target.pid, "--window", "200ms") as daemon:
        daemon.wait_for_status(lambda status: REASON in str(status["quality"]["notes"]), "the note")


@pytest.mark.parametrize("flag", ["--off-cpu", "--wall"])
def test_waits_are_refused(smolder, flag):
    assert REASON in smolder("record", flag, "-o", "out.txt", "true", status=1).stderr


def test_doctor_says_why(smolder):
    assert REASON in smolder("doctor").stdout
