"""What --off-cpu adds to each context switch of its target, beside offcputime.

Two threads take turns on one CPU, 20,000 times a second. Other work would stretch them, so run it on an
idle machine. Needs root. Exits with 1 if the target is missed.
"""
import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.paths import SMOLDER
from support.programs import background, build_workload, wait_until
from support.waits import measured

TURNS = 5000
MOST_COST_BESIDE_PEER = 1.5
TOOLS = {
    "none": None,
    "offcputime": ["/usr/sbin/offcputime", "-p"],
    "smolder": [SMOLDER, "record", "--off-cpu", "--format", "folded", "-o", "-", "-p"],
}


def is_attached(pid):
    with contextlib.suppress(FileNotFoundError):
        return any("link_type" in info.read_text() for info in Path(f"/proc/{pid}/fdinfo").iterdir())


def microseconds_per_switch(tool, stack_bytes):
    script = f"read go; exec taskset -c 0 {build_workload('waits.c')} rally {TURNS} {stack_bytes}"
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(
            background("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        if tool:
            tracer = stack.enter_context(
                background(*tool, target.pid, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
            wait_until(lambda: is_attached(tracer.pid), f"{tool[0]} to attach")
            time.sleep(0.4)
        output = target.communicate("\n")[0]
        if tool:
            tracer.send_signal(signal.SIGINT)
            assert "schedule" in tracer.communicate()[0], f"{tool[0]} kept no stacks"
    return measured(output)["rally"][1] / (2 * TURNS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    print("| Stack | Switches a second | offcputime adds | Smolder adds | Ratio |\n|---|---|---|---|---|")
    worst = 0
    for name, stack_bytes in [("Shallow", 0), ("32 KB", 32768)]:
        runs = [[microseconds_per_switch(tool, stack_bytes) for tool in TOOLS.values()]
                for _ in range(rounds)]
        alone, peer, smolder = map(statistics.median, zip(*runs))
        ratio = (smolder - alone) / (peer - alone)
        worst = max(worst, ratio)
        print(f"| {name} | {1e6 / alone:,.0f} | {peer - alone:.2f} µs | {smolder - alone:.2f} µs "
              f"| {ratio:.2f} |")
    return 0 if worst <= MOST_COST_BESIDE_PEER else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        sys.exit(main())
