"""usage: python3 -m support.made_up_week FOLDER CPUS DAYS [END]

Writes the history of a host with a daily swing, an outage and one CPU that is stuck in softirqs for a while.
Older windows are as long as compaction leaves them. Prints what a test may look for, as JSON.
"""
import json
import math
import struct
import sys
import time
from pathlib import Path

from support.made_up_history import PERIOD, SECOND, block, numbers, text
from support.smol_format import END, TABLES, WINDOW, checksum

HOUR, DAY = 3600, 86400
SERVICES = ["postgres", "nginx", "java", "python3", "redis-server", "node", "envoy", "dockerd", "php-fpm8.2",
            "systemd-journal", "sshd", "cron"]
STORM = "ksoftirqd"


class Host:
    def __init__(self, cpus, days, end):
        self.start, self.end, self.cpus = end - round(days * DAY), end, cpus
        self.outage, self.storm = self.stretch(0.3, 0.34), self.stretch(0.7, 0.74)
        self.hot_cpu = cpus * 137 // 256
        # Each has one label set and one stack, which is a function of its name.
        self.tasks = [(SERVICES[int(len(SERVICES) * (cpu / cpus) ** 2)], cpu, "user") for cpu in range(cpus)]
        self.tasks.append((STORM, self.hot_cpu, "softirq"))
        words = [*SERVICES, STORM, *map(str, range(cpus)), "comm", "context", "user", "softirq", "kind",
                 "cpu", "frequency", "100"]
        self.strings = {word: number for number, word in enumerate(dict.fromkeys(words), 1)}

    def stretch(self, *shares):
        return [round((self.start + share * (self.end - self.start)) / 300) * 300 for share in shares]

    def windows(self):
        start = self.start
        while start < self.end:
            age = self.end - start
            seconds = 300 if age > DAY else 60 if age > HOUR else 10
            if not self.outage[0] <= start < self.outage[1]:
                yield start, seconds
            start += seconds

    def load(self, task, start):
        name, cpu, _ = task
        if cpu == self.hot_cpu and self.storm[0] <= start < self.storm[1]:
            return 0.99 if name == STORM else 0.01
        swing = 1.2 + math.sin(2 * math.pi * start / DAY)
        return 0 if name == STORM else swing * (0.06 + 0.03 * (SERVICES.index(name) % 5))

    def tables(self):
        ids, strings = range(1, len(SERVICES) + 2), self.strings
        labels = b"".join(numbers(3, *(strings[word] for word in
                                       ["comm", name, "context", context, "cpu", str(cpu)]))
                          for name, cpu, context in self.tasks)
        first = numbers(len(ids), 1)
        return ({1: numbers(len(strings), 1) + b"".join(map(text, strings)),
                 2: numbers(len(self.tasks), 1) + labels},
                {4: first + numbers(2, 0, 0, 0, 0, 0, 0) * len(ids), 5: first + numbers(*ids, *ids)})

    def window(self, start, seconds):
        counts = [round(100 * seconds * self.load(task, start)) for task in self.tasks]
        counts = counts if counts[-1] else counts[:-1]
        columns = numbers(1, *counts, 2, 0) + struct.pack("<d", PERIOD)
        groups = numbers(2 * start * SECOND, 2, 1) + numbers(0, 2, 1) * (len(counts) - 1)
        summary = {6: numbers(2, 0) + b"".join(map(text, ["samples", "count", "cpu", "nanoseconds"])),
                   7: numbers(1, 2 * start * SECOND, seconds * SECOND),
                   8: numbers(2, *(self.strings[word] for word in ["kind", "cpu", "frequency", "100"])),
                   9: numbers(5, sum(counts), 0, 0, 0, 0),
                   11: numbers(len(counts)) + groups,
                   12: columns}
        stacks = (self.strings[name] for name, _, _ in self.tasks[:len(counts)])
        return sum(counts), (summary, {13: numbers(*stacks), 14: columns})


def write_week(folder, host):
    """Returns the number of samples. There is a segment for each quarter of an hour, as in real history."""
    segments, samples, tables = {}, 0, block(16, TABLES, (0, 0), *host.tables())
    for start, seconds in host.windows():
        segments.setdefault(start // 900, []).append((start, seconds))
    Path(folder).mkdir(exist_ok=True)
    for serial, windows in enumerate(segments.values(), 1):
        content = b"\x89SMOL\r\n\x1a\1\0\0\0"
        content += struct.pack("<Q", checksum(content))[:4] + tables
        for start, seconds in windows:
            count, parts = host.window(start, seconds)
            samples += count
            content += block(len(content), WINDOW, (start * SECOND, (start + seconds) * SECOND), *parts)
        content += block(len(content), END, (windows[0][0] * SECOND, sum(windows[-1]) * SECOND), {}, {})
        name = time.strftime(f"{serial:08}-%Y%m%dT%H%M%SZ.smol", time.gmtime(windows[0][0]))
        (Path(folder) / name).write_bytes(content)
    return samples


def main(folder, cpus, days, end=None):
    host = Host(int(cpus), float(days), int(end or time.time()) // 300 * 300)
    print(json.dumps({"samples": write_week(folder, host), "start": host.start, "end": host.end,
                      "outage": host.outage, "storm": host.storm, "hotCpu": host.hot_cpu}))


if __name__ == "__main__":
    main(*sys.argv[1:])
