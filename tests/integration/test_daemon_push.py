"""--push, against a stand-in for Pyroscope."""
import base64
import socket

import pytest

from support.daemon import Daemon
from support.programs import wait_until
from support.pyroscope import Pyroscope


@pytest.fixture
def server():
    with Pyroscope() as started:
        yield started


@pytest.fixture
def daemon(tmp_path, busy_pid, server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "200ms", "--label", "zone=old",
                "--label", "zone=a b&c", "--push-tenant", "team-1",
                "--push", f"http://user:secret@{server.address}/") as started:
        yield started


def test_every_sample_arrives_once_with_its_labels(daemon, server, smolder):
    daemon.wait_for_samples(30)
    assert "secret" not in daemon.get("/v1/status").text
    daemon.stop()
    folded = smolder("render", *daemon.state.glob("*.smol"), "--format", "folded").stdout
    assert sum(upload.samples for upload in server.uploads) == sum(
        int(line.split()[-1]) for line in folded.splitlines())
    assert any("heavy" in upload.strings for upload in server.uploads)
    upload = server.uploads[0]
    assert upload.labels == {"host": socket.gethostname(), "zone": "a b&c"}
    assert upload.parameters["sampleRate"] == "99" and upload.headers["X-Scope-OrgID"] == "team-1"
    assert upload.headers["Authorization"] == "Basic " + base64.b64encode(b"user:secret").decode()
    assert "comm" in upload.label_keys and not {"pid", "tid", "cpu"} & upload.label_keys


def test_a_busy_server_gets_the_backlog_later_and_in_order(daemon, server):
    server.status = 429
    daemon.wait_for_log("cannot push")
    failed_at = len(server.attempts) - 1
    wait_until(lambda: len(server.attempts) > failed_at + 1, "another attempt")
    server.status = 200
    daemon.wait_for_log("again")
    status = daemon.wait_for_status(lambda status: not status["push"]["queued"], "an empty queue")
    assert status["push"]["dropped"] == 0 and status["push"]["failures"] <= 1 + status["uptime_seconds"] / 0.5
    starts = [upload.start for upload in server.uploads]
    assert starts == sorted(set(starts))
    assert daemon.log.count("429 stand-in says so") == 1 and "secret" not in daemon.log


def test_what_the_server_calls_bad_is_not_sent_again(daemon, server):
    server.status = 422
    push = daemon.wait_for_status(lambda status: status["push"]["dropped"] >= 2, "drops")["push"]
    assert push["failures"] == push["dropped"] and "422" in push["problem"]


def test_a_server_that_hangs_holds_up_nothing(daemon, server):
    server.responsive.clear()
    daemon.wait_for_status(lambda status: status["push"]["queued"] >= 2, "a backlog")
    assert daemon.wait_for_windows(2)["quality"]["lost"] == 0
    daemon.stop()
