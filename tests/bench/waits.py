"""Waits in history: how true they are, and what they cost. Needs root. Exits with 1 if a target is missed.

accuracy  history's totals beside those of a live --off-cpu over the same time, by reason
threads   what waits add with 5,000 threads, 100 of them active: CPU, memory and history
busy      what they add for two busy perl processes

The two daemons of a comparison run at the same time, on the same processes. The kernel's part of a look is in
the daemon's CPU time. Memory is the PSS of a daemon and its helpers.
"""
import argparse
import contextlib
import sys
import tempfile
import time
from pathlib import Path

from daemon import growth, peak_memory, two_perls, watch_all
from support.daemon import Daemon
from support.folded import Folded
from support.limits import Group
from support.programs import run_smolder
from support.waits import idlers
from targets import check

WINDOW = 10


def accuracy(scratch, seconds):
    with contextlib.ExitStack() as stack:
        group = stack.enter_context(Group("quota"))
        group.limit_cpu(0.05)
        service = stack.enter_context(idlers("service"))
        throttled = stack.enter_context(idlers("spin", 3, wrapper=group.enter))
        queued = stack.enter_context(idlers("spin", 4, wrapper=["taskset", "-c", "0", "nice", "-n", "19"]))
        target = f"{service.pid},{throttled.pid},{queued.pid}"
        daemon = stack.enter_context(Daemon(scratch / "state", "-p", target))
        run_smolder("record", "--off-cpu", "-p", target, "-d", 1, "-o", scratch / "warm.smol")
        time.sleep(WINDOW - time.time() % WINDOW)
        start = int(time.time())
        run_smolder("record", "--off-cpu", "-p", target, "-d", seconds, "-o", scratch / "live.smol",
                    timeout=2 * seconds)
        view = ["--by", "reason", "--ignore", "^pause$|__libc_pause", "--format", "folded"]
        live = Folded.parse(run_smolder("render", scratch / "live.smol", *view).stdout)
        source = ["--socket", daemon.socket, "--since", f"@{start}", "--until", f"@{start + seconds}"]
        kept = Folded.parse(run_smolder("query", "--off-cpu", *source, *view).stdout)
    print(f"{kept.count('[truncated]') / kept.total:.2%} of history's waits have no whole stack")
    pairs = {"all": (live.total, kept.total)}
    pairs |= {reason: (live.under(reason).total, kept.under(reason).total) for reason in sorted(live.roots)}
    return [check(f"{name}: {true / 1e6:,.0f} s live, {estimate / 1e6:,.0f} s in history, % apart",
                  100 * abs(estimate / true - 1), 10)
            for name, (true, estimate) in pairs.items() if true > seconds * 1e6]


def compare(pids, scratch, seconds):
    """The statuses of a daemon with the default settings, and of one without waits."""
    target = ",".join(map(str, pids))
    with Daemon(scratch / "on", "-p", target) as default, \
            Daemon(scratch / "off", "-p", target, "--waits", "off") as without:
        watched = watch_all([default, without], seconds)
    for name, statuses in zip(["default", "--waits off"], watched):
        print(f"{name}: {growth(statuses, 'cost', 'cpu_seconds'):.3f} s of CPU,",
              f"peak summed PSS {peak_memory(statuses):.1f} MB,",
              f"{growth(statuses, 'history', 'bytes'):,} bytes saved")
    return watched


def duration(statuses):
    return statuses[-1]["uptime_seconds"] - statuses[0]["uptime_seconds"]


def added_cpu(default, without):
    return growth(default, "cost", "cpu_seconds") - growth(without, "cost", "cpu_seconds")


def threads(scratch, seconds):
    with idlers("pool", 5000, 100) as pool:
        default, without = compare([pool.pid], scratch, seconds)
    elapsed = duration(default)
    return [check("Added by waits, % of one CPU", 100 * added_cpu(default, without) / elapsed, 1),
            check("The whole daemon, likewise", 100 * growth(default, "cost", "cpu_seconds") / elapsed, 1),
            check("Added by waits, MB", peak_memory(default) - peak_memory(without), 24),
            check("History, MB a day", growth(default, "history", "bytes") / elapsed * 86400 / 1e6, 200)]


def busy(scratch, seconds):
    with two_perls() as pids:
        default, without = compare(pids, scratch, seconds)
    sampled = growth(default, "cost", "sampled_cpu_seconds")
    elapsed = duration(default)
    print(f"{sampled / elapsed:.2f} CPUs were busy, and waits added",
          f"{1e6 * added_cpu(default, without) / elapsed:.0f} µs a second")
    return [check("Added by waits, % of the time sampled", 100 * added_cpu(default, without) / sampled, 0.02)]


def main():
    benchmarks = {"accuracy": accuracy, "threads": threads, "busy": busy}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all of them")
    parser.add_argument("--seconds", type=int, default=300, help=f"a multiple of {WINDOW}")
    options = parser.parse_args()
    results = []
    for name in options.names or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            results += benchmarks[name](Path(scratch), options.seconds)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
