"""Smolder beside py-spy from conda-forge, on Debian's Python at 99 Hz. Exits with 1 if a target is missed.

agreement  the ten hottest functions, with both attached to one process
cost       the CPU time of smolder record and of py-spy record --native, likewise
slowdown   what each takes from its target
"""
import argparse
import collections
import contextlib
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.conda import conda_prefix
from support.folded import Folded
from support.paths import SMOLDER
from support.programs import background
from support.python import DEBIAN, PYTHON
from targets import check

RATE = 99
WORKLOAD = [DEBIAN, PYTHON / "library.py"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def smolder(pid, seconds, scratch):
    return background(SMOLDER, "record", "-F", RATE, "-p", pid, "-d", seconds,
                      "-o", scratch / "smolder.folded", **QUIET)


def py_spy(pid, seconds, scratch, *flags):
    return background(conda_prefix("py-spy") / "bin/py-spy", "record", "--rate", RATE, "--pid", pid,
                      "--duration", seconds, "--format", "raw", "--output", scratch / "py-spy.folded", *flags,
                      **QUIET)


def cpu_time_of(process):
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{process.args[0]} failed"
    return usage.ru_utime + usage.ru_stime


def record_with_both(seconds, scratch, *flags):
    """Returns the CPU time of each."""
    conda_prefix("py-spy")
    with background(*WORKLOAD) as target:
        time.sleep(1)
        with smolder(target.pid, seconds, scratch) as ours, \
                py_spy(target.pid, seconds, scratch, *flags) as theirs:
            return cpu_time_of(ours), cpu_time_of(theirs)


def innermost_functions(path):
    """Each goes by its file's base name, its first line and its unqualified name."""
    counts = collections.Counter()
    for stack, count in Folded.read(path).stacks.items():
        found = [match for name in stack if (match := re.fullmatch(r"(\S+) \((.*):(\d+)\)(_\[j\])?", name))]
        if found:
            name, file, line, _ = found[-1].groups()
            counts[f"{name.split('.')[-1]} ({Path(file).name}:{line})"] += count
    return counts


def agreement(seconds, scratch):
    record_with_both(seconds, scratch, "--function")
    ours, theirs = (innermost_functions(scratch / f"{name}.folded") for name in ["smolder", "py-spy"])
    print(f"{ours.total():,} samples from Smolder and {theirs.total():,} from py-spy")
    worst = 0
    for name in dict.fromkeys(name for counts in (theirs, ours) for name, _ in counts.most_common(10)):
        pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        shares = ours[name] / ours.total(), theirs[name] / theirs.total()
        worst = max(worst, abs(shares[0] - shares[1]) / error)
        print(f"{shares[0]:7.1%} {shares[1]:7.1%}  {name}")
    return [check("Largest difference, in standard errors", worst, 3)]


def cost(seconds, scratch):
    ours, theirs = record_with_both(seconds, scratch, "--native")
    print(f"CPU time in {seconds} s: Smolder {ours:.2f} s, py-spy --native {theirs:.2f} s")
    return [check("Smolder over py-spy", ours / theirs, 1 / 3)]


def slowdown(seconds, scratch):
    """Three equal workers take turns on one CPU, and one is never sampled, so all see the same noise."""
    def take_turn(worker):
        print(file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    def ratios(duration):
        deadline, rounds = time.monotonic() + duration, []
        while time.monotonic() < deadline:
            control, *sampled = map(take_turn, workers)
            rounds.append([each / control for each in sampled])
        return [statistics.median(column) for column in zip(*rounds)]

    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = [stack.enter_context(background("taskset", "-c", "0", *WORKLOAD, "turns", **pipes))
                   for _ in range(3)]
        before = ratios(seconds / 2)
        profilers = [stack.enter_context(start(worker.pid, 2 * seconds + 10, scratch))
                     for start, worker in zip([smolder, py_spy], workers[1:])]
        time.sleep(1)
        ours, theirs = (100 * (after / usual - 1) for after, usual in zip(ratios(seconds / 2), before))
        assert all(profiler.poll() is None for profiler in profilers), "a profiler failed"
    return [check("Slowdown against py-spy's, %", ours, theirs)]


def main():
    benchmarks = {"agreement": agreement, "cost": cost, "slowdown": slowdown}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all of them")
    parser.add_argument("--seconds", type=int, default=30)
    options = parser.parse_args()
    results = []
    for name in options.names or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            results += benchmarks[name](options.seconds, Path(scratch))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
