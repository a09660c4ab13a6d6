"""What recording costs, beside perf.

Both attach to one busy python3.11d at 999 Hz. They do so at the same time, so that they take as many samples
as each other even on a loaded machine. Exits with 1 if a target is missed.
"""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from support.paths import SMOLDER, WORKLOADS
from support.programs import background, run
from support.recording import OUTPUTS, Recording
from targets import add_beside_option, check

RATE = 999
LONG_RUN = 10
MOST_CPU_BESIDE_PERF = 1 / 10
MOST_MEMORY_GROWTH = 1.25


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


class Run(NamedTuple):
    name: str
    cost: Cost
    samples: int
    lost: int
    complete: float
    stacks: int
    written_bytes: int


def measure(*command, stdout=None, folder=Path()):
    # A child's peak memory starts at its parent's, so the small `time` program stands between them.
    errors, peak = (Path(folder, f"{Path(command[0]).name}.{suffix}") for suffix in ("errors", "peak"))
    with open(errors, "w") as stderr:
        process = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)],
                                   stdout=stdout, stderr=stderr, cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed:\n{errors.read_text()}")
    return Cost(usage.ru_utime + usage.ru_stime, int(peak.read_text()) / 1024)


def run_smolder(pid, seconds, program=SMOLDER):
    folder = Path(tempfile.mkdtemp(dir="."))
    cost = measure(program, "record", "-F", RATE, "-p", pid, "-d", seconds, "-o", "out.svg", *OUTPUTS,
                   folder=folder)
    recording = Recording(folder)
    name = "smolder" if program == SMOLDER else program
    return Run(f"{name}, {seconds} s", cost, recording.quality["samples"], recording.quality["lost"],
               recording.folded.share("_start"), len(recording.folded.stacks),
               os.path.getsize(folder / "out.svg"))


def run_perf(pid, seconds):
    record = measure("perf", "record", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock", "-F", RATE,
                     "--call-graph", "dwarf", "-o", "perf.data", "-p", pid, "--", "sleep", seconds)
    with open("perf.txt", "w") as text:
        script = measure("perf", "script", "-i", "perf.data", "--no-inline", stdout=text)
    samples = Path("perf.txt").read_text().strip().split("\n\n")
    stacks = [tuple(re.findall(r"^\s+\w+ ([^\s+]+)", sample, re.MULTILINE)) for sample in samples]
    events = run("perf", "script", "-i", "perf.data", "--show-lost-events", "-F", "tid").stdout
    cost = Cost(record.seconds + script.seconds, max(record.peak_mib, script.peak_mib))
    return Run(f"perf record and script, {seconds} s", cost, len(stacks),
               sum(map(int, re.findall(r"LOST lost (\d+)", events))),
               sum("_start" in stack for stack in stacks) / len(stacks), len(set(stacks)),
               os.path.getsize("perf.data"))


def print_table(runs):
    print("| Run | CPU time | Peak memory | Samples | Lost | Complete | Distinct stacks | Written |")
    print("|---|---|---|---|---|---|---|---|")
    for row in runs:
        print(f"| {row.name} | {row.cost.seconds:.2f} s | {row.cost.peak_mib:.1f} MiB | {row.samples:,} "
              f"| {row.lost:,} | {row.complete:.1%} | {row.stacks:,} | {row.written_bytes / 2**20:.1f} MiB |")


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--quick", action="store_true", help="leave out the run of ten times the length")
    add_beside_option(parser)
    options = parser.parse_args()
    os.chdir(scratch)

    with background("python3.11d", WORKLOADS / "busy.py", stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(tool, target.pid, options.seconds) for tool in [run_smolder, run_perf]]
            runs += [pool.submit(run_smolder, target.pid, options.seconds, build / "bin/smolder")
                     for build in options.beside]
        smolder, perf, *others = (each.result() for each in runs)
        longer = [] if options.quick else [run_smolder(target.pid, options.seconds * LONG_RUN)]

    print_table([perf, *others, smolder, *longer])
    for other in others:
        print(f"{other.name}: {other.cost.seconds / perf.cost.seconds:.3f} of perf's CPU time")
    share = smolder.cost.seconds / perf.cost.seconds
    results = [check("CPU time beside perf", share, MOST_CPU_BESIDE_PERF),
               check("Samples lost", smolder.lost, 0)]
    results += [check("Memory growth", row.cost.peak_mib / smolder.cost.peak_mib, MOST_MEMORY_GROWTH)
                for row in longer]
    return 0 if all(results) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(folder))
