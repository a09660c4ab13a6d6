"""What smolderd costs. It samples only the workloads that this starts. Exits with 1 if a target is missed.

steady    two busy python3 processes at the default settings: CPU, memory, history, complete stacks
java      one JVM that runs javac over and over in two threads: CPU, complete stacks
slowdown  what sampling takes from the workload, measured at a high rate and scaled to 99 Hz
churn     short-lived processes and 20 clients: memory, descriptors and loss
"""
import argparse
import collections
import contextlib
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from support.daemon import Daemon
from support.java import java_command, unpack_compiler
from support.paths import WORKLOADS
from support.programs import background
from targets import check, check_flat

PYTHON = "/usr/bin/python3"
WARM_UP = 60
HIGH_RATE = 1999
CLIENTS = 20
REQUESTS = ["/debug/pprof/profile?seconds=5", "/v1/profile?since=1m&format=svg", "/v1/profile?since=30s",
            "/v1/profile?since=10s&format=smol", "/v1/profile?since=2m&format=text&by=pid", "/v1/status",
            "/metrics"]
# Each round builds, runs and deletes a program with a build id of its own.
CHURN = """
for ((round = 0; ; round++)); do
    echo "int main(void) { for (volatile int i = $round; i < 30000000; i++); }" | gcc -g -xc - -o program
    ./program; rm program
    ls -lR /usr/include/linux | sort | gzip >/dev/null
    /usr/bin/python3 -Sc 'sum(range(600000))'
done
"""
FIXED_WORK = """
import json, sys, time
data = [{"key": str(number), "values": list(range(20))} for number in range(200)]
for _ in sys.stdin:
    started = time.thread_time()
    for _ in range(100):
        json.loads(json.dumps(data))
    print(time.thread_time() - started, flush=True)
"""


def watch(daemon, seconds):
    """One status for every half minute, after the warm-up."""
    time.sleep(WARM_UP)
    statuses = [daemon.status()]
    for _ in range(max(seconds // 30, 1)):
        time.sleep(30)
        statuses.append(daemon.status())
    return statuses


def growth(statuses, section, key):
    return statuses[-1][section][key] - statuses[0][section][key]


def steady(scratch, seconds):
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(background(PYTHON, WORKLOADS / "busy.py", stdout=subprocess.DEVNULL)).pid
                for _ in range(2)]
        daemon = stack.enter_context(Daemon(scratch, "-p", ",".join(map(str, pids))))
        statuses = watch(daemon, seconds)
    elapsed = statuses[-1]["uptime_seconds"] - statuses[0]["uptime_seconds"]
    used, sampled = (growth(statuses, "cost", key) for key in ["cpu_seconds", "sampled_cpu_seconds"])
    samples = growth(statuses, "quality", "samples")
    print(f"{samples:,} samples in {elapsed:.0f} s, {sampled / elapsed:.2f} CPUs busy, {used:.2f} s of CPU")
    return [check("CPU, % of the time sampled", 100 * used / sampled, 0.25),
            check("Peak summed PSS, MB", max(each["cost"]["memory_bytes"] for each in statuses) / 1e6, 64),
            check("History, MB a day", growth(statuses, "history", "bytes") / elapsed * 86400 / 1e6, 100),
            check("Incomplete stacks, %", 100 * growth(statuses, "quality", "truncated") / samples, 5),
            check("Samples lost", growth(statuses, "quality", "lost"), 0)]


def java(scratch, seconds):
    with background(*java_command(17, "Rebuild", *unpack_compiler(17, Path(scratch)))) as jvm, \
            Daemon(f"{scratch}/state", "-p", jvm.pid) as daemon:
        statuses = watch(daemon, seconds)
    used, sampled = (growth(statuses, "cost", key) for key in ["cpu_seconds", "sampled_cpu_seconds"])
    samples = growth(statuses, "quality", "samples")
    print(f"{samples:,} samples, {used:.2f} s of CPU, {growth(statuses, 'history', 'bytes'):,} bytes saved,",
          f"peak summed PSS {max(each['cost']['memory_bytes'] for each in statuses) / 1e6:.0f} MB")
    return [check("CPU, % of the time sampled", 100 * used / sampled, 0.5),
            check("Incomplete stacks, %", 100 * growth(statuses, "quality", "truncated") / samples, 10)]


def slowdown(scratch, seconds):
    """Two equal workers take turns, and only one is sampled, so both see the same noise."""
    def take_turn(worker):
        print(file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    def ratio(first, second, duration):
        deadline, ratios = time.monotonic() + duration, []
        while time.monotonic() < deadline:
            ratios.append(take_turn(first) / take_turn(second))
        return statistics.median(ratios)

    command = ["taskset", "-c", "0", PYTHON, "-c", FIXED_WORK]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with background(*command, **pipes) as sampled, background(*command, **pipes) as control:
        before = ratio(sampled, control, seconds / 2)
        with Daemon(scratch, "-p", sampled.pid, "-F", HIGH_RATE):
            added = ratio(sampled, control, seconds / 2) / before - 1
    print(f"At {HIGH_RATE} Hz: {added:.1%} slower, or {added / HIGH_RATE * 1e6:.1f} µs a sample")
    return [check("Slowdown at 99 Hz, %", 100 * added * 99 / HIGH_RATE, 0.5)]


def churn(scratch, seconds):
    answers, done = collections.Counter(), threading.Event()

    def keep_asking():
        while not done.wait(random.uniform(0, 4)):
            try:
                answers[daemon.get(random.choice(REQUESTS), status=None).status] += 1
            except OSError:
                answers["broken"] += 1

    with background("bash", "-c", CHURN, cwd=scratch) as shell, \
            Daemon(f"{scratch}/state", "-p", shell.pid, "-F", 499) as daemon:
        clients = [threading.Thread(target=keep_asking) for _ in range(CLIENTS)]
        for client in clients:
            client.start()
        try:
            statuses = watch(daemon, seconds)
        finally:
            done.set()
        for client in clients:
            client.join()
        shell.send_signal(signal.SIGSTOP)
        processes = len(daemon.folded("since=1d&by=pid").roots)
    samples = statuses[-1]["quality"]["samples"]
    print(f"{samples:,} samples in {processes:,} processes; answers {dict(answers)}")
    return [check("Samples lost", statuses[-1]["quality"]["lost"], 0),
            check("Requests that failed", answers.total() - answers[200], 0),
            check_flat("Summed PSS, MB", [each["cost"]["memory_bytes"] / 1e6 for each in statuses]),
            check_flat("Open files", [each["cost"]["open_files"] for each in statuses])]


def main():
    benchmarks = {"steady": (steady, 600), "java": (java, 300), "slowdown": (slowdown, 40),
                  "churn": (churn, 600)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all of them")
    parser.add_argument("--seconds", type=int)
    options = parser.parse_args()
    results = []
    for name in options.names or benchmarks:
        run, seconds = benchmarks[name]
        with tempfile.TemporaryDirectory() as scratch:
            results += run(scratch, options.seconds or seconds)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
