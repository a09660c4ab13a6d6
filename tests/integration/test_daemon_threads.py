"""Every thread of the daemon at work at once. `scripts/test --races` runs this under TSan."""
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from support.daemon import Daemon
from support.pyroscope import Pyroscope

ROUTES = ["/v1/profile?since=1m&format=svg", "/v1/profile?since=1m", "/v1/timeline?since=1m", "/v1/status",
          "/v1/why?since=1s&baseline-since=1m&baseline-until=1s", "/debug/pprof/profile?seconds=1",
          "/metrics", "/healthz", "/"]


def test_queries_go_on_through_reloads_pushes_and_incidents(tmp_path, busy_pid, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    config, token, done = tmp_path / "config", tmp_path / "token", threading.Event()
    config.write_text("")
    token.write_text("secret")

    def keep_asking(get, route):
        statuses = set()
        while not (done.wait(0.02) and statuses):
            statuses.add(get(route, status=None, headers={"Authorization": "Bearer secret"}).status)
        return statuses

    with Pyroscope() as server, ThreadPoolExecutor(2 * len(ROUTES)) as clients, Daemon(
            tmp_path / "state", "-p", busy_pid, "--config", config, "--window", "200ms",
            "--listen", "127.0.0.1:0", "--token-file", token, "--push", f"http://{server.address}",
            "--incident-cpu", "1", "--incident-hold", "200ms", "--incident-margin", "400ms") as daemon:
        daemon.wait_for_samples(10)
        asked = [(route, clients.submit(keep_asking, get, route))
                 for route in ROUTES for get in (daemon.get, daemon.get_tcp)]
        try:
            for round in range(1, 5):
                config.write_text(f"freq = {100 + round // 2}\nretain = {round}h\nlabel = round={round}\n")
                daemon.process.send_signal(signal.SIGHUP)
                daemon.wait_for_log("reloaded: sampling", round)
                daemon.wait_for_windows(2)
            daemon.wait_for_status(lambda status: status["push"]["sent"], "a push")
        finally:
            done.set()
        for route, statuses in asked:
            # A busy machine may leave no baseline yet, or no turn for a query.
            assert statuses.result() <= {200, 404, 503}, route
        assert daemon.folded("since=10m").count("heavy")
