"""BPF capture takes whole stacks in small rings, and perf's copy takes over where it cannot."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.paths import SMOLDER
from support.programs import find_thread, run, wait_until
from support.recording import ENDLESS, OUTPUTS, Recording, work

ROOT = ("_start", "__libc_start_main", "main")


@pytest.fixture
def shape(as_root, record, workload):
    return lambda name, depth=0, *options: record(*options, workload("stacks.c"), name, 400, depth)


@pytest.mark.parametrize("name, kibibytes, rate, root", [
    ("padded", 300, 499, "_start"), ("padded", 900, 499, "_start"),
    ("padded_thread", 300, 99, "start_thread"),
])
def test_a_deep_stack_is_whole(shape, name, kibibytes, rate, root):
    folded = shape(name, kibibytes, "-F", rate).folded.through("leaf")
    assert folded.total > 0.1 * rate and folded.share(root, "leaf") == 1


def test_the_rings_grow_for_a_stack_that_they_cannot_take(as_root, tmp_path, spawn, workload):
    target = spawn(workload("stacks.c"), "padded", ENDLESS, 1000)
    with Daemon(tmp_path / "state", "-p", target.pid) as daemon:
        wait_until(lambda: daemon.folded().count(*ROOT, "padded", "leaf") > 30, "whole stacks")
        assert daemon.status()["cost"]["ring_bytes"] > 8 << 20


def test_a_stack_beyond_a_mebibyte_says_so(shape):
    recording = shape("padded", 1500)
    assert recording.folded.through("leaf").share("[truncated]", "padded", "leaf") == 1
    assert "up to 1 MiB" in recording.stderr


@pytest.mark.parametrize("name, leaf", [
    ("untouched", "spin_above_nothing"), ("huge", "leaf"), ("red_zone", "borrows_rbp"),
])
def test_what_perfs_copy_misses_is_there(shape, name, leaf):
    assert shape(name).folded.through(leaf).share(*ROOT, name, leaf) == 1
    assert shape(name, 0, "--capture", "perf").folded.through(leaf).share("[truncated]") > 0.9


@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_a_return_from_a_signal_is_whole(shape, capture):
    folded = shape("signalled", 0, "-F", 1999, "--capture", capture).folded
    returning = folded.where(lambda stack: any("sys_rt_sigreturn" in frame for frame in stack))
    # The kernel puts the registers back one by one, and a sample can fall between two.
    assert returning.total > 20 and returning.share(*ROOT, "signalled") > 0.95


@pytest.mark.parametrize("flag", ["--off-cpu", "--wall"])
def test_a_wait_has_a_deep_stack_too(as_root, record, spawn, workload, flag):
    target = spawn(workload("stacks.c"), "padded", ENDLESS, 300)
    work(target.pid, 0.02)
    target.send_signal(signal.SIGSTOP)
    assert record(flag, "-p", target.pid, "-d", "100ms").folded.share(*ROOT, "padded", "leaf") == 1


def user_shares(folded):
    shares = {}
    for stack, count in folded.stacks.items():
        user = tuple(frame for frame in stack if not frame.endswith("_[k]"))
        shares[user] = shares.get(user, 0) + count / folded.total
    return shares


def test_both_captures_see_the_same(as_root, spawn, workload, tmp_path):
    target = spawn(workload("split.c"), ENDLESS)
    folders = [tmp_path / capture for capture in ("bpf", "perf")]
    recorders = []
    for folder in folders:
        folder.mkdir()
        recorders.append(spawn(SMOLDER, "record", "-F", 999, "--capture", folder.name, "-p", target.pid,
                               *OUTPUTS, cwd=folder, stderr=subprocess.DEVNULL))
    work(target.pid, 2.5)
    target.kill()
    assert [recorder.wait(60) for recorder in recorders] == [0, 0]
    by_bpf, by_perf = (user_shares(Recording(folder).folded) for folder in folders)
    assert len([share for share in by_bpf.values() if share > 0.1]) == 2
    for stack in {*by_bpf, *by_perf}:
        assert by_bpf.get(stack, 0) == pytest.approx(by_perf.get(stack, 0), abs=0.04), stack


def test_samples_that_the_kernel_skips_show_in_the_audit(as_root, record, workload):
    recording = record("-F", 999, workload("bpf_lookups.c"), 600)
    assert recording.quality["coverage"] == pytest.approx(recording.quality["samples"] / 600, abs=0.08)
    assert recording.quality["coverage"] < 0.9 and "--capture perf" in recording.stderr


def test_without_privilege_perf_copies_and_doctor_says_why(unprivileged, workload, tmp_path):
    command = ["record", *OUTPUTS, workload("split.c"), 300]
    run(*unprivileged, SMOLDER, *command, cwd=tmp_path)
    assert Recording(tmp_path).folded.share(*ROOT, "work") > 0.9
    assert "capture: perf, which copies 64 KiB of each stack: BPF capture needs BPF, which takes root" in run(
        *unprivileged, SMOLDER, "doctor").stdout
    command.insert(1, "--capture=bpf")
    assert "sudo" in run(*unprivileged, SMOLDER, *command, cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize("arguments, words", [
    (["--capture", "ebpf"], "auto, bpf or perf"),
    (["--capture", "bpf", "--call-graph", "fp"], "copies no stack"),
    (["--capture", "bpf", "-e", "sched:sched_switch"], "only clocks and other software events"),
])
def test_a_capture_that_cannot_be_is_refused(as_root, smolder, arguments, words):
    assert words in smolder("record", *arguments, "true", status=2).stderr


def test_status_says_which_capture_and_a_reload_changes_it(as_root, tmp_path, busy_pid, smolder):
    config = tmp_path / "smolder.conf"
    config.write_text("")
    with Daemon(tmp_path / "state", "-p", busy_pid, "--config", config) as daemon:
        status = daemon.status()
        assert status["capture"] == "bpf" and "capture: bpf" in smolder("doctor").stdout
        assert status["cost"]["ring_bytes"] <= os.cpu_count() * 512 << 10
        config.write_text("capture = perf\n")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_status(lambda status: status["capture"] == "perf", "the reload")
        daemon.wait_for_samples(10)
        assert "perf: --capture perf was chosen" in smolder("status", "--socket", daemon.socket).stdout


@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_the_rings_are_drained_while_the_loader_is_stuck(as_root, start_recording, spawn, workload, capture):
    """strace stops the loader alone, for longer than the rings can hold."""
    target = spawn(workload("stacks.c"), "padded", ENDLESS, 20)
    recorder = start_recording("-F", 499, "--capture", capture, "-p", target.pid)
    work(target.pid, 0.1)
    drain = Path(f"/proc/{recorder.pid}/task/{find_thread(recorder.pid, 'drain')}")
    tracer = spawn("strace", "-o", "/dev/null", "-e", "inject=ppoll:delay_enter=600s", "-p", recorder.pid,
                   stderr=subprocess.DEVNULL)
    wait_until(lambda: ") t " in Path(f"/proc/{recorder.pid}/stat").read_text(), "the loader to stop")
    work(target.pid, 1.5)
    target.kill()
    assert "syscr: 0\n" in (drain / "io").read_text()
    tracer.kill()
    quality = recorder.finish().quality
    assert quality["lost"] == 0 and quality["samples"] > 1.5 * 499


def test_mappings_that_are_lost_last_are_read_again(as_root, start_recording, spawn, workload):
    """The kernel announces a loss only with the ring's next record, and here none follows."""
    target = spawn(workload("map_storm.c"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    recorder = start_recording("--capture", "bpf", "-p", target.pid)
    wait_until(lambda: len(os.listdir(f"/proc/{recorder.pid}/task")) > 1, "the draining thread")
    wait_until(lambda: "poll" in Path(f"/proc/{recorder.pid}/wchan").read_text(), "the sampling loop")
    os.kill(recorder.pid, signal.SIGSTOP)
    target.stdin.write(b"\n")
    target.stdout.readline()
    os.kill(recorder.pid, signal.SIGCONT)
    work(target.pid, 0.5)
    os.kill(recorder.pid, signal.SIGINT)
    assert recorder.finish().folded.share(*ROOT) > 0.95


@pytest.mark.parametrize("seconds", [-10, 100_000])
@pytest.mark.parametrize("options", [["--capture", "bpf"], ["--capture", "perf"], ["--wall"]])
def test_a_time_namespace_changes_nothing(as_root, workload, tmp_path, seconds, options):
    run("unshare", "--time", "--fork", f"--monotonic={seconds}", SMOLDER, "record", *options, *OUTPUTS,
        workload("split.c"), 200, cwd=tmp_path)
    folded = Recording(tmp_path).folded
    assert folded.share(*ROOT, "work") > 0.8 and folded.total < 60e6


def test_a_time_namespace_hides_no_leak(as_root, tmp_path):
    run("unshare", "--time", "--fork", "--monotonic=100000", SMOLDER, "record", "--heap", *OUTPUTS, "--",
        "perl", "-MPOSIX", "-e", "$kept = 'a' x shift; _exit(0)", 50_000_000, cwd=tmp_path)
    assert Recording(tmp_path).folded.total >= 50_000_000
