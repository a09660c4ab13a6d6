"""What one run of `smolder record` left behind, here or in the guest."""
import json
import os
from pathlib import Path

from support.folded import Folded
from support.programs import wait_until

OUTPUTS = ["-o", "out.folded", "-o", "out.json"]
RATE = 499

# A CPU time for workloads that the test ends, in milliseconds.
ENDLESS = 600_000

# A stack at which one thread fills BPF capture's rings within half a second, since all CPUs share them.
RING_FILLING_KIB = min(12 * os.cpu_count(), 900)


class Recording:
    def __init__(self, folder, stderr=""):
        self.stderr = stderr
        self.folded = Folded.read(folder / "out.folded")
        self.report = json.loads((folder / "out.json").read_text())
        self.quality = self.report["quality"]

    def __repr__(self):
        return f"{self.folded}\n{self.stderr}"

    @property
    def complete(self):
        """The share of stacks that reached their outermost frame."""
        return 1 - self.folded.share("[truncated]")


def is_sampling(pid):
    return "perf_event" in Path(f"/proc/{pid}/maps").read_text()


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def process_cpu_seconds(pid):
    """Of all its threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def assert_explains(stderr, *parts):
    """One error, followed by a remedy."""
    lines = stderr.splitlines()
    assert len(lines) >= 2 and lines[0].startswith("smolder: "), stderr
    assert all(line.startswith("  ") for line in lines[1:]), stderr
    assert all(part in stderr for part in parts), stderr


def work(pid, seconds):
    """Waits until the process has used that much more CPU time."""
    until = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) > until, "the workload to run")
