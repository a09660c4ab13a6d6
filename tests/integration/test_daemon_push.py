"""--push, against a stand-in for Pyroscope."""
import base64
import gzip
import re
import shutil
import socket
import threading

import pytest

from support import pyroscope
from support.daemon import SMOLDERD, Daemon
from support.folded import Folded
from support.paths import ROOT
from support.programs import run, wait_until
from support.pyroscope import Pyroscope, keys_of


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Pyroscope() as started:
        yield started


@pytest.fixture
def daemon(tmp_path, busy_pid, server):
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "200ms", "--label", "zone=old",
                "--label", "zone=a b&c", "--push-tenant", "team-1",
                "--push", f"http://user:secret@{server.address}/") as started:
        yield started


def test_every_sample_arrives_once_with_its_labels(daemon, server, smolder):
    daemon.wait_for_samples(30)
    assert "secret" not in daemon.get("/v1/status").text
    daemon.stop()
    folded = smolder("render", *daemon.state.glob("*.smol"), "--format", "folded").stdout
    assert sum(upload.samples for upload in server.uploads) == Folded.parse(folded).total
    assert any("heavy" in upload.strings for upload in server.uploads)
    upload = server.uploads[0]
    assert upload.service == "smolder" and upload.labels == {"host": socket.gethostname(), "zone": "a b&c"}
    assert upload.parameters["sampleRate"] == "99" and upload.headers["X-Scope-OrgID"] == "team-1"
    assert upload.headers["Authorization"] == "Basic " + base64.b64encode(b"user:secret").decode()
    assert "comm" in keys_of(upload.series) and not {"pid", "tid", "cpu"} & keys_of(upload.series)
    assert len(server.clients) == 1


def test_a_label_names_the_service(tmp_path, busy_pid, spawn, workload, server, smolder):
    other = spawn(shutil.copy(workload("split.c"), tmp_path / "a b{c}"), 10**7)
    with Daemon(tmp_path / "state", "-p", f"{busy_pid},{other.pid}", "--window", "200ms",
                "--push-service", "comm", "--push", f"http://{server.address}") as daemon:
        wait_until(lambda: len({upload.service for upload in server.uploads}) == 2, "both services")
    assert {(dict(each)["service_name"], dict(each)["comm"]) for each in server.series} == {
        ("split", "split"), ("a_b_c_", "a b{c}")}
    folded = smolder("render", *daemon.state.glob("*.smol"), "--format", "folded").stdout
    assert sum(upload.samples for upload in server.uploads) == Folded.parse(folded).total


@pytest.fixture
def three_services(tmp_path, spawn, workload, server):
    pids = [spawn(shutil.copy(workload("split.c"), tmp_path / name), 10**7).pid for name in "abc"]
    return Daemon(tmp_path / "state", "-p", ",".join(map(str, pids)), "--window", "300ms",
                  "--push-service", "comm", "--push", f"http://{server.address}")


def test_the_services_of_a_window_do_not_wait_for_each_other(three_services, server):
    """Pyroscope 2 holds each answer until it next writes to storage."""
    waiting, met = set(), threading.Event()

    def hold(upload):
        waiting.add(upload.service)
        if len(waiting) == 3:
            met.set()
        met.wait(0.5)
        waiting.discard(upload.service)

    server.refuse = hold
    with three_services:
        wait_until(met.is_set, "three uploads at once")


@pytest.mark.long
def test_a_service_that_is_refused_costs_no_other_and_one_warning(three_services, server, smolder):
    server.refuse = lambda upload: upload.service == "a" and pyroscope.SERIES_LIMITED
    with three_services as daemon:
        daemon.wait_for_status(lambda status: status["push"]["dropped"] >= 4, "drops")
        assert daemon.log.count("cannot push") == 1
    folded = smolder("render", *daemon.state.glob("*.smol"), "--only", "comm!=a", "--format", "folded").stdout
    assert sum(upload.samples for upload in server.uploads) == Folded.parse(folded).total


@pytest.mark.parametrize("label", ["service_name=shop", "namespace=prod"])
def test_a_label_may_not_replace_what_names_the_services(tmp_path, busy_pid, label):
    (tmp_path / "config").write_text(f"label = {label}\n")
    refusal = run(SMOLDERD, "--config", tmp_path / "config", "--push-service", "auto", "-p", busy_pid,
                  "--state-dir", tmp_path, "--socket", tmp_path / "socket", status=2).stderr
    assert f"'{label}' would replace" in refusal
    with Daemon(tmp_path / "state", "-p", busy_pid, "--label", label):
        pass


def test_a_label_that_is_not_pushed_names_no_service():
    refusal = run(SMOLDERD, "--config", "/dev/null", "--push-service", "pid", status=2).stderr
    assert "auto, comm, unit" in refusal


def test_the_documented_scrapes_leave_out_pids_threads_and_cpus(daemon):
    parca, alloy = re.findall(r'labels"?(?::| =) \["(.*)"\]', (ROOT / "docs/fleet.md").read_text())
    assert parca == alloy
    body = daemon.get(f"/debug/pprof/profile?seconds=1&labels={parca}").body
    keys = keys_of(pyroscope.series_in(pyroscope.read_fields(gzip.decompress(body))))
    assert "comm" in keys and not {"pid", "tid", "cpu", "thread", "cgroup", "ancestors"} & keys


@pytest.mark.parametrize("refusal", [
    pyroscope.OUTAGE, pytest.param(pyroscope.RATE_LIMITED, marks=pytest.mark.long),
    pytest.param(pyroscope.RATE_LIMITED_BEFORE_V2_2, marks=pytest.mark.long)])
def test_a_busy_server_gets_the_backlog_later_and_in_order(daemon, server, refusal):
    server.refuse = lambda upload: refusal
    daemon.wait_for_log("cannot push")
    failed_at = len(server.attempts) - 1
    wait_until(lambda: len(server.attempts) > failed_at + 1, "another attempt")
    server.refuse = lambda upload: None
    daemon.wait_for_log("again")
    status = daemon.wait_for_status(lambda status: not status["push"]["queued"], "an empty queue")
    assert status["push"]["dropped"] == 0 and status["push"]["failures"] <= 1 + status["uptime_seconds"] / 0.5
    starts = [upload.start for upload in server.uploads]
    assert starts == sorted(set(starts))
    assert daemon.log.count(refusal.cause) == 1 and "secret" not in daemon.log


@pytest.mark.long
def test_an_upload_that_never_passes_lets_later_ones_by(daemon, server):
    starts = []

    def refuse_the_first(upload):
        starts.append(upload.start)
        return pyroscope.RATE_LIMITED if upload.start == starts[0] else None

    server.refuse = refuse_the_first
    wait_until(lambda: len(set(starts)) > 3, "later uploads")
    server.refuse = lambda upload: None
    wait_until(lambda: starts[0] in [upload.start for upload in server.uploads], "the first upload")
    assert daemon.status()["push"]["dropped"] == 0


@pytest.mark.parametrize("refusal", [pyroscope.INVALID, pyroscope.SERIES_LIMITED])
def test_what_the_server_calls_bad_is_not_sent_again(daemon, server, refusal):
    server.refuse = lambda upload: refusal
    push = daemon.wait_for_status(lambda status: status["push"]["dropped"] >= 2, "drops")["push"]
    assert push["failures"] == push["dropped"] and refusal.cause in push["problem"]


def test_a_server_that_hangs_holds_up_nothing(daemon, server):
    server.responsive.clear()
    daemon.wait_for_status(lambda status: status["push"]["queued"] >= 2, "a backlog")
    assert daemon.wait_for_windows(2)["quality"]["lost"] == 0
    daemon.stop()
