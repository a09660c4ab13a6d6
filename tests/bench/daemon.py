"""What smolderd costs. It samples only the workloads that this starts. Exits with 1 if a target is missed.

perl      two busy perl processes at the default settings: CPU
memory    the same: summed PSS
steady    two busy python3 processes at the default settings: CPU, memory, history, complete stacks
java      one JVM that runs javac over and over in two threads: CPU, complete stacks
stall     the Python load at the rate of 256 CPUs: the longest stop that loses nothing, and its cost
slowdown  what sampling takes from the workload, measured at a high rate and scaled to 99 Hz
churn     short-lived processes and 20 clients: memory, descriptors and loss

With --beside, perl and java run the other build's daemon at the same time, on the same processes. memory runs
it afterwards, since two daemons would share their libraries' pages, and so does slowdown.
"""
import argparse
import collections
import contextlib
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from support.daemon import SMOLDERD, Daemon
from support.java import java_command, unpack_compiler
from support.paths import WORKLOADS
from support.programs import background
from targets import add_beside_option, check, check_flat

PYTHON = "/usr/bin/python3"
WARM_UP = 60
HIGH_RATE = 1999
WIDE_HOST_SAMPLES = 256 * 99
STOPS = 5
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


def watch_all(daemons, seconds):
    """For each daemon, one status for every half minute, after the warm-up."""
    time.sleep(WARM_UP)
    rounds = [[daemon.status() for daemon in daemons]]
    for _ in range(max(seconds // 30, 1)):
        time.sleep(30)
        rounds.append([daemon.status() for daemon in daemons])
    return list(zip(*rounds))


def watch(daemon, seconds):
    return watch_all([daemon], seconds)[0]


def growth(statuses, section, key):
    return statuses[-1][section][key] - statuses[0][section][key]


def steady(scratch, seconds, _others):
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
            check("Peak summed PSS, MB", peak_memory(statuses), 64),
            check("History, MB a day", growth(statuses, "history", "bytes") / elapsed * 86400 / 1e6, 100),
            check("Incomplete stacks, %", 100 * growth(statuses, "quality", "truncated") / samples, 5),
            check("Samples lost", growth(statuses, "quality", "lost"), 0)]


def peak_memory(statuses):
    return max(each["cost"]["memory_bytes"] for each in statuses) / 1e6


def cpu_share(statuses):
    return 100 * growth(statuses, "cost", "cpu_seconds") / growth(statuses, "cost", "sampled_cpu_seconds")


def watch_programs(programs, pids, scratch, seconds):
    """Runs those daemons side by side, prints what each cost, and returns the first one's statuses."""
    with contextlib.ExitStack() as stack:
        target = ",".join(map(str, pids))
        daemons = [stack.enter_context(Daemon(tempfile.mkdtemp(dir=scratch), "-p", target, program=program))
                   for program in programs]
        watched = watch_all(daemons, seconds)
    for program, statuses in zip(programs, watched):
        print(f"{program}: {cpu_share(statuses):.3f}% of the time sampled,",
              f"{growth(statuses, 'cost', 'cpu_seconds'):.2f} s of CPU,",
              *(f"{growth(statuses, 'quality', key):,} {key}," for key in ["samples", "lost", "truncated"]),
              f"{growth(statuses, 'history', 'bytes'):,} bytes saved,",
              f"peak summed PSS {peak_memory(statuses):.1f} MB")
    return watched[0]


@contextlib.contextmanager
def two_perls():
    command = ["perl", WORKLOADS / "busy.pl"]
    with background(*command) as first, background(*command) as second:
        yield [first.pid, second.pid]


def perl(scratch, seconds, others):
    with two_perls() as pids:
        statuses = watch_programs([SMOLDERD, *others], pids, scratch, seconds)
    return [check("CPU, % of the time sampled", cpu_share(statuses), 0.08),
            check("Samples lost", growth(statuses, "quality", "lost"), 0)]


def memory(scratch, seconds, others):
    with two_perls() as pids:
        watched = [watch_programs([program], pids, scratch, seconds) for program in [SMOLDERD, *others]]
    return [check("Peak summed PSS, MB", peak_memory(watched[0]), 32)]


def java(scratch, seconds, others):
    with background(*java_command(17, "Rebuild", *unpack_compiler(17, Path(scratch)))) as jvm:
        statuses = watch_programs([SMOLDERD, *others], [jvm.pid], scratch, seconds)
    truncated, samples = (growth(statuses, "quality", key) for key in ["truncated", "samples"])
    return [check("CPU, % of the time sampled", cpu_share(statuses), 0.4),
            check("Incomplete stacks, %", 100 * truncated / samples, 10)]


def slowdown(scratch, seconds, others):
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
        added = []
        for program in [SMOLDERD, *others]:
            with Daemon(tempfile.mkdtemp(dir=scratch), "-p", sampled.pid, "-F", HIGH_RATE, program=program):
                added.append(ratio(sampled, control, seconds / 2) / before - 1)
            print(f"{program}: {added[-1]:.1%} slower at {HIGH_RATE} Hz, or",
                  f"{added[-1] / HIGH_RATE * 1e6:.1f} µs a sample")
    return [check("Slowdown at 99 Hz, %", 100 * added[0] * 99 / HIGH_RATE, 0.17)]


def stall(scratch, seconds, _others):
    """Rings are sized by CPUs times rate, so this host's at a high rate are those of 256 CPUs at 99 Hz."""
    def status_after_stop(length):
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(length)
        daemon.process.send_signal(signal.SIGCONT)
        time.sleep(0.5 + random.random() / 2)
        return daemon.status()

    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(background(PYTHON, WORKLOADS / "busy.py", stdout=subprocess.DEVNULL)).pid
                for _ in range(os.cpu_count())]
        rate = WIDE_HOST_SAMPLES // len(pids)
        daemon = stack.enter_context(Daemon(scratch, "-p", ",".join(map(str, pids)), "-F", rate))
        statuses = [status_after_stop(0)]
        time.sleep(seconds)
        statuses.append(daemon.status())
        # What a stop can take depends on how much was unread when it began, so each length is tried often.
        survived, last = 0, statuses[-1]
        while survived < 3:
            now = [status_after_stop(survived + 0.1) for _ in range(STOPS)][-1]
            if now["quality"]["lost"] != last["quality"]["lost"]:
                break
            survived = round(survived + 0.1, 1)
    samples = growth(statuses, "quality", "samples")
    flow = samples / (statuses[-1]["uptime_seconds"] - statuses[0]["uptime_seconds"])
    rings = now["cost"]["ring_bytes"]
    print(f"{flow:,.0f} samples a second by {now['capture']}, {rings >> 20} MiB of rings, "
          f"and {STOPS} stops of {survived:.1f} s lost nothing")
    # The daemon's share of these CPUs is missing from the flow, but not while it is stopped.
    core = 100 * growth(statuses, "cost", "cpu_seconds") / samples * WIDE_HOST_SAMPLES
    return [check("Shortfall from a stall of 1 s", max(1 - survived, 0), 0),
            check("Cost of 256 CPUs, % of a core", core, 100),
            check("Samples lost while running", growth(statuses, "quality", "lost"), 0)]


def churn(scratch, seconds, _others):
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
    benchmarks = {"perl": (perl, 300), "memory": (memory, 120), "steady": (steady, 600), "java": (java, 300),
                  "stall": (stall, 20), "slowdown": (slowdown, 40), "churn": (churn, 600)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all of them")
    parser.add_argument("--seconds", type=int)
    add_beside_option(parser)
    options = parser.parse_args()
    others = [build / "bin/smolderd" for build in options.beside]
    results = []
    for name in options.names or benchmarks:
        run, seconds = benchmarks[name]
        with tempfile.TemporaryDirectory() as scratch:
            results += run(scratch, options.seconds or seconds, others)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
