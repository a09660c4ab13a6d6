"""Every recording is set beside the kernel's count of the target's CPU time."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.cgroups import move, new_cgroup
from support.paths import SMOLDER
from support.programs import run, wait_until
from support.recording import ENDLESS, OUTPUTS, RING_FILLING_KIB, Recording, cpu_seconds, work


def job(lives):
    """Nine tenths of it is in processes of 1 ms."""
    return ["sh", "-c", f"{lives} forks 1 900; {lives} renames 100 lasting"]


def test_a_calm_recording_is_covered(record, workload):
    recording = record("-F", 99, workload("split.c"), 800)
    assert recording.quality["coverage"] > 0.95
    assert recording.quality["lost"] == 0 and "unsampled" not in recording.stderr


def test_a_target_that_never_runs_has_no_coverage(record, spawn):
    sleeper = spawn("sleep", "600").pid
    wait_until(lambda: "nanosleep" in Path(f"/proc/{sleeper}/wchan").read_text(), "it to sleep")
    assert record("-p", sleeper, "-d", "100ms").quality["coverage"] is None


@pytest.mark.parametrize("by_cgroup, capture", [(False, "bpf"), (True, "bpf"), (False, "perf")])
def test_kept_and_lost_add_up_to_the_cpu_time(as_root, start_recording, spawn, workload, by_cgroup, capture):
    with new_cgroup("stalled") as cgroup:
        target = spawn(workload("stacks.c"), "padded", ENDLESS, RING_FILLING_KIB)
        target.send_signal(signal.SIGSTOP)
        move(target.pid, cgroup)
        chosen = ["--cgroup", cgroup] if by_cgroup else ["-p", target.pid]
        recorder = start_recording("-F", 999, "--capture", capture, *chosen)
        before = cpu_seconds(target.pid)
        target.send_signal(signal.SIGCONT)
        work(target.pid, 0.1)
        recorder.send_signal(signal.SIGSTOP)
        work(target.pid, 1.5)
        target.send_signal(signal.SIGSTOP)
        recorder.send_signal(signal.SIGCONT)
        recorder.terminate()
        quality = recorder.finish().quality
        expected = 999 * (cpu_seconds(target.pid) - before)
    assert quality["samples"] + quality["lost"] == pytest.approx(expected, rel=0.05)
    assert quality["coverage"] == pytest.approx(quality["samples"] / expected, abs=0.05)
    assert quality["coverage"] < 0.7


def test_brief_processes_get_their_share_with_privilege(as_root, record, spawn, workload):
    spawn(workload("split.c"), ENDLESS)
    recording = record("-F", 99, *job(workload("lives.c")))
    assert recording.folded.share("renames") < 0.2 and recording.folded.share("in_child") > 0.4
    assert "split" not in recording.folded.roots


def test_brief_processes_are_a_caveat_without_privilege(unprivileged, workload, tmp_path):
    run(*unprivileged, SMOLDER, "record", *OUTPUTS, *job(workload("lives.c")), cwd=tmp_path)
    quality = Recording(tmp_path).quality
    assert quality["coverage"] < 0.3 and quality["lost"] == 0
    assert any("ran too briefly" in note["cause"] and "sudo" in note["remedy"] for note in quality["notes"])


def test_a_pool_that_grows_after_attaching(as_root, start_recording, spawn, workload):
    pool = spawn(workload("lives.c"), "pool", 1, 1500, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    recorder = start_recording("-F", 99, "-p", pool.pid)
    pool.stdin.close()
    used = float(pool.stdout.readline())
    recorder.terminate()
    assert recorder.finish().folded.count("pool_worker") > 0.5 * 99 * used


def test_a_process_that_leaves_the_target_s_cgroup_is_followed(as_root, start_recording, spawn, workload):
    with new_cgroup("first") as first, new_cgroup("second") as second:
        shell = spawn("sh", "-c", f"""
            read _; {workload("lives.c")} forks 1 400; echo
            read _; exec {workload("split.c")} {ENDLESS}""", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                      bufsize=0)
        move(shell.pid, first)
        recorder = start_recording("-F", 99, "-p", shell.pid)
        shell.stdin.write(b"\n")
        shell.stdout.readline()
        move(shell.pid, second)
        shell.stdin.write(b"\n")
        work(shell.pid, 2.5)
        recorder.terminate()
        recording = recorder.finish()
    assert recording.folded.count("in_child") > 0 and recording.folded.count("split", "work") > 50
    assert "changed its cgroup" in recording.stderr


def test_every_cpu_follows_a_new_cgroup_although_one_fails_at_first(as_root, spawn, workload, tmp_path):
    environment = {**os.environ, "LD_PRELOAD": str(workload("fail_one_event.c", "-shared", "-fPIC")),
                   "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    cpus = os.sched_getaffinity(0)
    with new_cgroup("unit") as unit:
        recorder = spawn(SMOLDER, "record", *OUTPUTS, "--cgroup", unit, "--by", "cpu", "--", "sh", "-c",
                         "echo; read _", env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        recorder.stdout.readline()
        (tmp_path / "fail").touch()
        unit.rmdir()
        unit.mkdir()
        workers = [spawn("taskset", "-c", cpu, workload("split.c"), ENDLESS)
                   for cpu in {min(cpus), max(cpus)}]
        for worker in workers:
            move(worker.pid, unit)
        wait_until(lambda: not (tmp_path / "fail").exists(), "the failure")
        work(workers[0].pid, 2)
        recorder.communicate(b"\n")
    recording = Recording(tmp_path)
    assert len(recording.folded.through("work").roots) == len(workers)
    assert recording.quality["lost"] > 0 and recording.quality["coverage"] < 1


@pytest.mark.parametrize("kind", [["--off-cpu"], ["--wall"], ["--heap", "--heap-interval", 1],
                                  ["-e", "syscalls:sys_enter_getppid"]], ids=lambda kind: kind[0])
def test_truncated_samples_are_counted_and_not_their_rows(as_root, record, workload, kind):
    quality = record(*kind, workload("one_cut_stack.c", "-s")).quality
    assert quality["samples"] > 20 and quality["truncated"] > 0.9 * quality["samples"]
    assert "--heap" not in kind or quality["nameless"] > 0.9 * quality["samples"]
