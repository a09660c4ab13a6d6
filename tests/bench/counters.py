"""What counters cost smolderd. It samples only the workloads that this starts.

Each runs with --waits off. With --beside, a build from before counters runs at the same time on the same
processes, and the difference is their cost.

threads    one process of 5,000 threads, of which 100 wake 20 times a second
rotating   the same, with the wake-ups going round all 5,000
processes  500 processes of 10 threads, of which 100 have one that is active
busy       two busy python3 processes, beside 60 that sleep
"""
import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.daemon import SMOLDERD, Daemon
from support.limits import Group
from support.paths import WORKLOADS
from support.programs import background, build_workload
from targets import add_beside_option, check

WARM_UP = 25


def start_pools(stack, group, shapes):
    program = build_workload("many_threads.c")
    for shape in shapes:
        pool = stack.enter_context(background(*group.enter, program, *shape, stdout=subprocess.PIPE))
        pool.stdout.readline()


def start_busy(stack, group):
    for _ in range(60):
        stack.enter_context(background(*group.enter, "sleep", "1h"))
    for _ in range(2):
        stack.enter_context(background(*group.enter, "/usr/bin/python3", WORKLOADS / "busy.py",
                                       stdout=subprocess.DEVNULL))


LOADS = {
    "threads": lambda stack, group: start_pools(stack, group, [[5000, 100]]),
    "rotating": lambda stack, group: start_pools(stack, group, [[5000, 100, "rotate"]]),
    "processes": lambda stack, group: start_pools(stack, group, [[9, 1]] * 100 + [[9, 0]] * 400),
    "busy": start_busy,
}


def read_cost(daemon):
    """CPU seconds, memory, and the size of the counters in history."""
    cost = daemon.status()["cost"]
    stored = sum(path.stat().st_size for path in (daemon.state / "counters").glob("*.smol"))
    return cost["cpu_seconds"], cost["memory_bytes"], stored


def measure(name, seconds, others):
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        group = stack.enter_context(Group("bench"))
        LOADS[name](stack, group)
        runs = [(SMOLDERD, ["--waits", "off"])] + [(build / "bin/smolderd", []) for build in others]
        daemons = [stack.enter_context(Daemon(scratch / str(at), "--cgroup", group.folder, *flags,
                                              program=program))
                   for at, (program, flags) in enumerate(runs)]
        time.sleep(WARM_UP)
        before = [read_cost(daemon) for daemon in daemons]
        time.sleep(seconds)
        after = [read_cost(daemon) for daemon in daemons]
    shares = [100 * (last[0] - first[0]) / seconds for first, last in zip(before, after)]
    print(f"{name}: " + ", and beside it ".join(f"{share:.3f}% of a CPU and {last[1] / 1e6:.1f} MB"
                                                for share, last in zip(shares, after)))
    results = [check("  Counters in history, MB a day", (after[0][2] - before[0][2]) / seconds * 0.0864, 100)]
    return results + [check("  Added, % of a CPU", shares[0] - share, 0.5) for share in shares[1:]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all of them")
    parser.add_argument("--seconds", type=int, default=120)
    add_beside_option(parser)
    options = parser.parse_args()
    results = [measure(name, options.seconds, options.beside) for name in options.names or LOADS]
    return 0 if all(map(all, results)) else 1


if __name__ == "__main__":
    sys.exit(main())
