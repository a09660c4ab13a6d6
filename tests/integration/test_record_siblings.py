"""A thread shares its mappings with threads that are not sampled."""
import subprocess

from support.programs import wait_until


def test_one_thread_runs_libraries_that_others_load(start_recording, spawn, workload):
    first = workload("split.c", "-shared", "-fPIC", name="first.so")
    second = workload("split.c", "-shared", "-fPIC", "-Dheavy=later", name="second.so")
    target = spawn(workload("handovers.c"), "plugins", first, second, first, second,
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    recorder = start_recording("-t", target.pid)
    wait_until(lambda: "poll" in open(f"/proc/{recorder.pid}/wchan").read(), "the recorder to settle")
    target.stdin.close()
    folded = recorder.finish().folded
    for name in ("heavy", "later"):
        assert folded.share("main", "plugins", "work", name) > 0.25
