"""Every thread of the daemon at work at once. `scripts/test --races` runs this under TSan."""
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from support.daemon import Daemon
from support.programs import wait_until
from support.pyroscope import Pyroscope

WHY = "/v1/why?since=@{0}&baseline-since=10m&baseline-until=@{0}"
ROUTES = ["/v1/profile?since=1m&format=svg", "/v1/profile?since=1m", "/v1/timeline?since=1m", "/v1/status",
          WHY, "/debug/pprof/profile?seconds=1", "/metrics", "/healthz", "/"]
FEWEST_ANSWERS = 2


def test_queries_go_on_through_reloads_pushes_and_incidents(tmp_path, busy_pid, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    config, token, done = tmp_path / "config", tmp_path / "token", threading.Event()
    config.write_text("")
    token.write_text("secret")

    def keep_asking(get, route):
        """A refusal fails, since such a request never reaches what the threads share."""
        answers = 0
        while answers < FEWEST_ANSWERS or not done.is_set():
            reply = get(route, status=None, headers={"Authorization": "Bearer secret"})
            # On a slow machine, all of a live profile's second can fall into a reload.
            fell_into_reload = b"restarting its sampler" in reply.body and not done.is_set()
            assert reply.status == 200 or fell_into_reload, f"{route}: {reply.status} {reply.body[:500]}"
            answers += reply.status == 200
            time.sleep(0.02)

    with Pyroscope() as server, ThreadPoolExecutor(2 * len(ROUTES)) as clients, Daemon(
            tmp_path / "state", "-p", busy_pid, "--config", config, "--window", "200ms",
            "--listen", "127.0.0.1:0", "--token-file", token, "--push", f"http://{server.address}",
            "--incident-cpu", "1", "--incident-hold", "200ms", "--incident-margin", "400ms") as daemon:
        daemon.wait_for_samples(10)
        began = int(time.time()) + 1
        wait_until(lambda: daemon.get(WHY.format(began), status=None).status == 200, "a comparison")
        asked = [clients.submit(keep_asking, get, route.format(began))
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
        for client in asked:
            client.result()
        assert daemon.folded("since=10m").count("heavy")
