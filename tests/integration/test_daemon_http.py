"""smolderd's routes, who may use them, and their limits."""
import concurrent.futures
import contextlib
import json
import re
import select
import signal
import time
from xml.etree import ElementTree

import pytest

from support.daemon import Daemon
from support.folded import Folded
from support.paths import BUILD, ROOT
from support.programs import run, wait_until

LIVE = "/debug/pprof/profile"


@pytest.fixture
def daemon(tmp_path, busy_pid):
    with Daemon(tmp_path / "state", "-p", busy_pid, "-F", 999, "--window", "300ms",
                "--listen", "127.0.0.1:0") as started:
        yield started


@pytest.mark.parametrize("seconds", [2, pytest.param(30, marks=pytest.mark.long)])
def test_go_tool_pprof_shows_the_right_shares(daemon, tmp_path, monkeypatch, seconds):
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    daemon.wait_for_samples(10)
    url = f"http://127.0.0.1:{daemon.port}{LIVE}"
    table = run("go", "tool", "pprof", "-top", f"{url}?seconds={seconds}").stdout
    shares = {name: float(share) for share, name in re.findall(r"([\d.]+)%  (\w+)$", table, re.MULTILINE)}
    print(table)
    assert shares["heavy"] == pytest.approx(75, abs=10) and shares["light"] == pytest.approx(25, abs=10)
    assert shares["main"] > 95
    assert "the most is 300" in run("go", "tool", "pprof", "-top", f"{url}?seconds=301", status=None).stderr


@pytest.mark.long
def test_promtool_accepts_the_metrics(daemon):
    result = run("promtool", "check", "metrics", input=daemon.get("/metrics").text)
    assert result.stdout + result.stderr == ""


def test_metrics_count_the_samples(daemon):
    before = daemon.wait_for_samples(10)["quality"]["samples"]
    metrics = dict(re.findall(r"^(smolder_\w+) ([\d.]+)$", daemon.get("/metrics").text, re.MULTILINE))
    assert before <= int(metrics["smolder_samples_total"]) <= daemon.status()["quality"]["samples"]
    assert metrics["smolder_sampling"] == "1"


def test_history_comes_in_any_format_and_view(daemon):
    daemon.wait_for_samples(100)
    assert daemon.folded("since=1m&only=comm=spl*&by=context&focus=light").share("light") == 1
    assert daemon.folded("only=comm!=split").total == 0
    graph = daemon.get("/v1/profile?format=svg&title=%3Cb%3E%26")
    assert graph.headers["Content-Type"] == "image/svg+xml"
    assert "<b>&" in ElementTree.fromstring(graph.body).itertext()
    assert json.loads(daemon.get("/v1/profile?format=json").body)["quality"]["samples"] >= 100
    assert daemon.get("/v1/profile").body.startswith(b"\x1f\x8b")
    assert "History covers" in daemon.get("/v1/profile?since=2h&until=1h", status=404).text


def test_each_sample_is_seen_once_wherever_its_window_is(daemon):
    """Windows move from memory to disk between these requests and during them."""
    daemon.wait_for_samples(1)
    for _ in range(30):
        before = daemon.status()["quality"]["samples"]
        assert before <= daemon.folded().total <= daemon.status()["quality"]["samples"]


def test_clients_share_the_sampler_and_leave_windows_whole(daemon):
    def fetch(number):
        time.sleep(number / 30)
        return Folded.parse(daemon.get(f"{LIVE}?seconds=1&format=folded").text)

    before = daemon.wait_for_samples(10)
    with concurrent.futures.ThreadPoolExecutor(20) as pool:
        profiles = list(pool.map(fetch, range(20)))
    after = daemon.status()
    taken = after["quality"]["samples"] - before["quality"]["samples"]
    assert all(profile.count("heavy") and profile.total < taken for profile in profiles)
    assert after["cost"]["ring_bytes"] == before["cost"]["ring_bytes"]
    assert after["history"]["saved_windows"] <= after["uptime_seconds"] / 0.3 + 2


def test_bad_requests_get_a_reason(daemon):
    for target, status, expected in [
        (f"{LIVE}?seconds=0", 400, "above zero"),
        (f"{LIVE}?seconds=-1", 400, "seconds"),
        (f"{LIVE}?seconds=300&value=bytes", 400, "no value 'bytes'"),
        ("/v1/profile?format=gif", 400, "Choose one of"),
        ("/v1/profile?since=soon", 400, "soon"),
        ("/v1/profile?sinse=1m", 400, "unknown option 'sinse'"),
        ("/v1/profile?since", 400, "needs a value"),
        ("/v1/profile?focus=(", 400, "not a regular expression"),
        ("/v1/profile?title=a%00b", 400, "NUL"),
        ("/v1/profile?nameattr=links", 400, "not served"),
        ("/debug/pprof/goroutine", 404, "/healthz"),
    ]:
        reply = daemon.get(target, status=status)
        assert expected in reply.text and reply.headers["X-Go-Pprof"] == "1"
        assert reply.headers["Content-Type"].startswith("text/plain")
    daemon.get("/healthz", method="POST", status=405)
    daemon.get("/healthz", headers={"Content-Length": "999999999"}, status=413)
    with contextlib.suppress(ConnectionError):
        daemon.get(f"/healthz?{'x' * 40000}", status=414)
    assert daemon.get("/healthz", method="HEAD").body == b""


def test_loopback_checks_the_host_header(daemon):
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]:80"]:
        daemon.get_tcp("/healthz", headers={"Host": host})
    for host in ["example.test", "localhost.example.test", "127.0.0.1.example.test:80", ""]:
        daemon.get_tcp("/v1/status", headers={"Host": host}, status=403)


def test_tcp_needs_the_token_which_sighup_replaces(tmp_path, busy_pid):
    token = tmp_path / "token"
    token.write_text("first\n")
    with Daemon(tmp_path / "state", "-p", busy_pid, "--listen=127.0.0.1:0", "--token-file", token) as daemon:
        assert daemon.get_tcp("/metrics", status=401).headers["WWW-Authenticate"] == "Bearer"
        for wrong in ["first", "Bearer ", "Bearer firs", "Bearer firstfirst", "Basic first"]:
            daemon.get_tcp("/metrics", headers={"Authorization": wrong}, status=401)
        daemon.get_tcp("/metrics", headers={"Authorization": "Bearer first"})
        daemon.get("/metrics")
        token.write_text("second")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("reloaded")
        daemon.get_tcp("/metrics", headers={"Authorization": "Bearer first"}, status=401)
        daemon.get_tcp("/metrics", headers={"Authorization": "bearer second"})


def test_too_many_requests_are_refused_until_their_clients_leave(daemon):
    with contextlib.ExitStack() as stack:
        def is_full():
            stack.enter_context(contextlib.closing(daemon.connect())).request("GET", f"{LIVE}?seconds=300")
            return daemon.get("/v1/profile?format=gif", status=None).status == 503

        wait_until(is_full, "a refusal")
        daemon.get("/healthz")
    wait_until(lambda: daemon.get("/v1/profile?format=gif", status=None).status == 400, "free places")


def begin_slow_request(stack, daemon):
    client = stack.enter_context(contextlib.closing(daemon.connect())).sock
    client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Slow: ")
    return client


def is_closed(client):
    return bool(select.select([client], [], [], 0)[0])


def test_clients_that_dawdle_give_way_to_one_that_asks(daemon):
    with contextlib.ExitStack() as stack:
        live = stack.enter_context(contextlib.closing(daemon.connect()))
        live.request("GET", f"{LIVE}?seconds=300")
        daemon.wait_for_windows(2)
        slow = [begin_slow_request(stack, daemon) for _ in range(70)]
        assert "smolder_sampling 1" in daemon.get("/metrics").text
        assert is_closed(slow[0]) and not is_closed(slow[-1]) and not is_closed(live.sock)
        assert sum(not is_closed(client) for client in slow) < 64
        daemon.get_tcp("/healthz")


@pytest.mark.long
def test_a_whole_request_has_a_deadline_but_its_work_has_none(daemon):
    with contextlib.ExitStack() as stack:
        live = stack.enter_context(contextlib.closing(daemon.connect()))
        live.request("GET", f"{LIVE}?seconds=24&format=folded")
        slow = [begin_slow_request(stack, daemon) for _ in range(60)]

        def trickle():
            for client in slow:
                with contextlib.suppress(ConnectionError):
                    client.send(b"a")
            time.sleep(0.5)
            return all(map(is_closed, slow))

        assert not trickle()
        wait_until(trickle, "the deadline")
        assert Folded.parse(live.getresponse().read().decode()).count("heavy")


def test_stopping_does_not_wait_for_a_live_request(daemon):
    with contextlib.closing(daemon.connect()) as connection:
        connection.request("GET", f"{LIVE}?seconds=300")
        daemon.wait_for_windows(1)
        daemon.stop()


@pytest.mark.long
def test_a_query_that_is_too_large_is_refused(tmp_path, busy_pid):
    state, pool = tmp_path / "state", ROOT / "tests/data/version1/recording.smol"
    run(BUILD / "tests/bench/fill_history", pool, state, 64, "3h", "2h")
    with Daemon(state, "-p", busy_pid) as daemon:
        assert "--state-dir" in daemon.get("/v1/profile?since=4h&format=smol&flamechart", status=413).text
        chart = "/v1/profile?since=3h&until=160m&format=svg&flamechart&minwidth=0&by=pid,cpu"
        assert "larger than 128" in daemon.get(chart, status=413).text
        daemon.get("/v1/profile?since=4h&format=svg")
