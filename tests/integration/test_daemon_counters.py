"""Counters in history, through /v1/timeline and incidents, set beside the kernel's own figures."""
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.limits import Group
from support.programs import wait_until

MEGABYTE = 1 << 20
ONLY_COUNTERS = ["--incident-cpu", "off", "--incident-pressure", "off"]
# Takes that many megabytes for each line of its input, and answers.
HOARDER = ["/usr/bin/python3", "-ISuc",
           "kept = []\nwhile True: kept += [b'x' * (int(input()) << 20)]; print()"]


@pytest.fixture
def group(as_root):
    with Group("counted") as made:
        yield made


def timeline(daemon, metric, parameters=""):
    return json.loads(daemon.get(f"/v1/timeline?metric={metric}&{parameters}").body)


def seconds_in(answer):
    return sum(value * bucket["covered_seconds"] for value, bucket in zip(answer["total"], answer["buckets"]))


def start_hoarder(spawn, *words):
    hoarder = spawn(*words, *HOARDER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def take(megabytes):
        print(megabytes, file=hoarder.stdin, flush=True)
        return hoarder.stdout.readline()

    hoarder.take = take
    take(0)
    return hoarder


def resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def stop_and_read_delay(process):
    process.send_signal(signal.SIGSTOP)
    tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
    wait_until(lambda: all("State:\tT" in (task / "status").read_text() for task in tasks), "it to stop")
    return sum(int((task / "schedstat").read_text().split()[1]) for task in tasks) / 1e9


def first_incident(daemon):
    return daemon.wait_for_status(lambda status: status["incidents"], "an incident")["incidents"][0]


def test_memory_is_a_level_whatever_the_step(can_sample, spawn, tmp_path):
    hoarder, outsider = start_hoarder(spawn), start_hoarder(spawn)
    hoarder.take(40)
    with Daemon(tmp_path / "state", "-p", hoarder.pid, "--window", "200ms") as daemon:
        daemon.wait_for_windows(3)
        # Each request cuts the open window in two.
        for step in "1s", "1h", "1s":
            answer = timeline(daemon, "rss", f"step={step}&by=pid")
            series, = answer["series"]
            assert (answer["metric"], answer["unit"], series["name"]) == ("rss", "bytes", str(hoarder.pid))
            assert all(value == pytest.approx(resident(hoarder.pid), rel=0.01) for value in series["values"])
        hoarder.take(30)
        wait_until(lambda: timeline(daemon, "rss", "step=200ms")["total"][-1] ==
                   pytest.approx(resident(hoarder.pid), rel=0.01), "the growth")
        assert timeline(daemon, "rss", f"only=pid={outsider.pid}")["series"] == []


def test_every_metric_answers_and_released_requests_are_as_they_were(busy_pid, tmp_path):
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "200ms") as daemon:
        daemon.wait_for_samples(10)
        released = json.loads(daemon.get("/v1/timeline").body)
        assert not {"metric", "unit", "total"} & set(released)
        assert set(released["series"][0]) == {"name", "cpus"}
        series, = timeline(daemon, "cpu")["series"]
        assert series["values"] == series["cpus"]
        for metric in "wait", "runqueue", "throttled", "oom-kills":
            answer = timeline(daemon, metric)
            assert len(answer["total"]) == len(answer["buckets"]) and answer["cpus"] == []
        for metric in "pressure-cpu", "pressure-io", "pressure-memory":
            series = timeline(daemon, metric, "by=unit&only=comm=nobody")["series"]
            assert [each["name"] for each in series] == ["host"] * Path("/proc/pressure").exists()
            assert all(0 <= value <= 1 for each in series for value in each["values"])
        assert "runqueue" in daemon.get("/v1/timeline?metric=load", status=400).text


@pytest.mark.parametrize("threads", [["60", "10"], ["60", "10", "rotate"]])
def test_run_queue_delay_is_the_kernels(can_sample, spawn, workload, tmp_path, threads):
    pool = spawn("taskset", "-c", min(os.sched_getaffinity(0)), workload("many_threads.c"), *threads,
                 stdout=subprocess.PIPE)
    pool.stdout.readline()
    before = stop_and_read_delay(pool)
    with Daemon(tmp_path / "state", "-p", pool.pid, "--window", "300ms") as daemon:
        pool.send_signal(signal.SIGCONT)
        daemon.wait_for_windows(4)
        delay = stop_and_read_delay(pool) - before
        # Stopping wakes every thread, too briefly for all of them to be looked for.
        wait_until(lambda: seconds_in(timeline(daemon, "runqueue")) > 0.5 * delay, "the delay")
        assert seconds_in(timeline(daemon, "runqueue")) < 1.01 * delay + 0.001


def test_throttling_is_counted_and_is_an_incident(group, spawn, workload, tmp_path):
    hog = spawn(*group.enter, workload("split.c"), 10**7)
    wait_until(lambda: Path(f"/proc/{hog.pid}/comm").read_text() == "split\n", "the workload")
    group.favour()
    with Daemon(tmp_path / "state", "-p", hog.pid, "--window", "500ms", "--incident-hold", "1s",
                *ONLY_COUNTERS) as daemon:
        group.limit_cpu(0.05)
        assert f"{group.name} was throttled by its quota" in first_incident(daemon)["summary"]
        group.limit_cpu(None)
        hog.send_signal(signal.SIGSTOP)
        daemon.wait_for_windows(2)
        answer = timeline(daemon, "throttled")
        assert [Path(series["name"]).name for series in answer["series"]] == [group.name]
        assert seconds_in(answer) == pytest.approx(group.throttled_seconds(), rel=0.01)
        assert [series["name"] for series in timeline(daemon, "throttled", "by=comm")["series"]] == ["split"]


@pytest.mark.parametrize("setting, incidents", [("on", 1), ("off", 0)])
def test_an_oom_kill_is_counted_and_is_an_incident(group, spawn, tmp_path, setting, incidents):
    group.limit_memory(32 * MEGABYTE)
    hoarder = start_hoarder(spawn, *group.enter)
    with Daemon(tmp_path / "state", "--cgroup", group.folder, "--window", "200ms", "--incident-oom", setting,
                *ONLY_COUNTERS) as daemon:
        hoarder.take(64)
        assert hoarder.wait(60) == -signal.SIGKILL
        series, = wait_until(lambda: timeline(daemon, "oom-kills")["series"], "the kill")
        assert (Path(series["name"]).name, sum(series["values"])) == (group.name, 1)
        summaries = [incident["summary"] for incident in daemon.wait_for_windows(3)["incidents"]]
    assert len(summaries) == incidents
    assert all("the OOM killer ended 1 process in " in each and group.name in each for each in summaries)


def test_what_the_host_cannot_count_is_reported(as_root, busy_pid, tmp_path, smolder):
    hide = """umount -a -l -t cgroup,cgroup2
              [ ! -d /proc/pressure ] || mount -t tmpfs none /proc/pressure
              exec "$@" """
    with Daemon(tmp_path / "state", "-p", busy_pid, "--window", "200ms", "--call-graph", "fp",
                wrapper=["unshare", "--mount", "sh", "-ec", hide, "sh"]) as daemon:
        daemon.wait_for_windows(3)

        def warnings(metric):
            return smolder("timeline", "--socket", daemon.socket, "--metric", metric).stderr

        assert "controller cpu" in warnings("throttled") and "psi=1" in warnings("pressure-io")
        assert "controller" not in warnings("rss")
        status = daemon.wait_for_windows(10)
        text = smolder("status", "--socket", daemon.socket).stdout
        why = json.loads(smolder("why", "--socket", daemon.socket, "--format", "json").stdout)
        for cause in "controller cpu", "controller memory", "psi=1":
            assert daemon.log.count(cause) == text.count(cause) == str(status["uncounted"]).count(cause) == 1
        assert why["uncounted"] == status["uncounted"]
        assert "frame pointer" in str(status["quality"]["notes"])
        assert "frame pointer" not in str(status["uncounted"])
        assert "controller cpu" in smolder("why", "--socket", daemon.socket).stdout


def test_pressure_that_lasts_is_an_incident(can_sample, spawn, workload, tmp_path):
    script = f"for i in 1 2 3; do {workload('split.c')} 10000000 & done; wait"
    crowd = spawn("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", script)
    with Daemon(tmp_path / "state", "-p", crowd.pid, "--window", "300ms", "--incident-hold", "600ms",
                "--incident-cpu", "off", "--incident-pressure", "1") as daemon:
        assert "tasks were stalled on" in first_incident(daemon)["summary"]
        assert max(timeline(daemon, "pressure-cpu")["total"]) >= 0.01
