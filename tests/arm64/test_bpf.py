"""BPF capture, waits and system calls."""
import pytest

from support.arm64 import ROOT, SIGNED
from support.folded import Folded
from support.recording import ENDLESS, assert_explains
from support.waits import measured


@pytest.mark.parametrize("shape, frames", [
    (["padded", 1000, 300], [*ROOT, "padded", "leaf"]),
    (["padded_thread", 1000, 300], ["run_padded", "padded", "leaf"]),
    (["untouched", 1000], [*ROOT, "untouched", "spin_above_nothing"]),
    (["in_kernel", 1000], [*ROOT, "in_kernel", "vfs_read_[k]"]),
], ids=["deep", "thread", "untouched", "kernel"])
def test_captured_stacks_are_whole(record, workload, shape, frames):
    folded = record("--capture", "bpf", workload("stacks.c", SIGNED), *shape).folded.through(frames[-1])
    assert folded.total > 30 and folded.share(*frames) == 1 and "[truncated]" not in folded.frames


def test_perf_still_copies(record, workload):
    folded = record("--capture", "perf", workload("split.c", SIGNED), 1000).folded.through("work")
    assert folded.total > 100 and folded.share(*ROOT, "work") == 1


@pytest.mark.parametrize("method, flags", [("dwarf", []), ("fp", ["-fno-omit-frame-pointer"])])
def test_waits_that_end(guest, workload, tmp_path, method, flags):
    program = workload("waits.c", SIGNED, *flags)
    command = f"smolder record --off-cpu --call-graph {method} -o out.folded {program} known"
    times = measured(guest.run(command, cwd=tmp_path).stdout)
    folded = Folded.read(tmp_path / "out.folded")
    for function in ("in_sleep", "in_lock", "in_pipe"):
        assert folded.count("timed", function, "schedule_[k]") == pytest.approx(times[function][0], rel=0.1)
    assert not any("bpf" in frame or "kprobe" in frame for frame in folded.frames)


def test_a_deep_wait_that_does_not_end(guest, workload):
    folded = Folded.parse(guest.run(f"""
        {workload("stacks.c")} padded {ENDLESS} 300 & wait_until has_run $! 30; kill -STOP $!
        smolder record --off-cpu --format folded -o - -p $! -d 200ms""").stdout)
    assert folded.share(*ROOT, "padded", "leaf", "get_signal_[k]") == 1


def test_every_system_call(guest, workload):
    command = f"grep -q link_type /proc/$PPID/fdinfo/* && {workload('waits.c')} burst 3000 >&2"
    output = guest.run(f"smolder record -e syscalls:sys_enter_getppid --format folded -o - sh -c '{command}'")
    assert Folded.parse(output.stdout).count(*ROOT, "in_burst") == 3000


def test_heap_says_that_it_is_not_ported(guest):
    assert_explains(guest.run("smolder record --heap -- true", status=1).stderr, "only on x86-64")
