"""What --heap adds to each malloc and free of its target, beside bpftrace and heaptrack.

The figure is the target's own CPU time. The target runs on a private copy of the C library, because
bpftrace 0.17 probes every process that maps a file, whatever -p says.
Needs root. Exits with 1 if Smolder adds more than bpftrace.
"""
import argparse
import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.leaks import has_probes
from support.paths import SMOLDER
from support.programs import background, build_workload, run, wait_until

PAIRS = 100_000
SCRIPT = """
uprobe:./libc.so.6:malloc { @size[tid] = arg0; }
uretprobe:./libc.so.6:malloc {
    @bytes[retval] = @size[tid]; @stack[retval] = ustack; delete(@size[tid]);
}
uprobe:./libc.so.6:free { delete(@bytes[arg0]); delete(@stack[arg0]); }
"""
TRACERS = {
    "bpftrace": lambda pid: ["bpftrace", "-p", pid, "-e", SCRIPT],
    "smolder": lambda pid: [SMOLDER, "record", "--heap", "--format", "folded", "-o", "-", "-p", pid,
                            "--value", "alloc_space"],
}
SIGNS_OF_STACKS = {"bpftrace": "@stack[", "smolder": "main;churn"}


def microseconds_per_pair(tool):
    program = build_workload("leaks.c", "-g", "-Wl,-rpath,.")
    if not Path("libc.so.6").exists():
        shutil.copy(run("gcc", "-print-file-name=libc.so.6").stdout.strip(), ".")
    command = [*["heaptrack"] * (tool == "heaptrack"), program, "churn", PAIRS]
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(background(*command, stdin=subprocess.PIPE, **piped))
        if tool in TRACERS:
            tracer = stack.enter_context(background(*TRACERS[tool](target.pid), **piped))
            wait_until(lambda: has_probes(target.pid), f"{tool} to attach")
            time.sleep(1)
        output = target.communicate("\n")[0]
        if tool in TRACERS:
            tracer.send_signal(signal.SIGINT)
            assert SIGNS_OF_STACKS[tool] in tracer.communicate()[0], f"{tool} kept no stacks"
    return next(float(line) for line in output.splitlines() if line[:1].isdigit())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    tools = ["none", "heaptrack", *TRACERS]
    runs = [[microseconds_per_pair(tool) for tool in tools] for _ in range(parser.parse_args().rounds)]
    cost = dict(zip(tools, map(statistics.median, zip(*runs))))
    print("| Tool | Added to a malloc and a free |\n|---|---|")
    for tool in tools[1:]:
        print(f"| {tool} | {cost[tool] - cost['none']:.2f} µs |")
    return 0 if cost["smolder"] <= cost["bpftrace"] else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        sys.exit(main())
