"""Native stacks on arm64 are whole and exact, or they say that they are not."""
import pytest

from support.arm64 import FRAME_POINTERS, ROOT, SIGNED, from_main


@pytest.mark.parametrize("flags", ["", "-mbranch-protection=standard"])
def test_shows_a_split_of_three_to_one_without_frame_pointers(record, workload, flags):
    recording = record(workload("split.c", *flags.split()), 8000)
    heavy, light = (recording.folded.count(*ROOT, "work", name) for name in ("heavy", "light"))
    print(f"heavy {heavy}, light {light}, all {recording.folded.total}, whole {recording.complete:.2%}")
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.03)
    assert recording.complete >= 0.99


def test_the_guest_signs_return_addresses(guest):
    guest.run("grep -qw paca /proc/cpuinfo")


def test_frame_pointers_alone_take_a_leafs_caller_from_the_link_register(record, workload):
    program = workload("calls.c", FRAME_POINTERS, "-mbranch-protection=standard")
    folded = record("--call-graph", "fp", program, 1000).folded.through("leaf")
    assert from_main(folded) == {("main", "outer", "inner", "leaf")}
    assert folded.share(*ROOT) == 1


@pytest.mark.parametrize("flags", ["", SIGNED])
@pytest.mark.parametrize("name, frames", [
    ("realigned", ["realigned", "leaf"]),
    ("interrupted", ["interrupted", "__kernel_rt_sigreturn", "handler", "leaf"]),
    ("faulting", ["faulting", "faults_at_once", "__kernel_rt_sigreturn", "never_returns", "leaf"]),
    ("ends_in_call", ["ends_in_call", "never_returns", "leaf"]),
    ("through_plt", ["through_plt", "getppid@plt"]),
])
def test_walks_through_unusual_frames(record, workload, flags, name, frames):
    folded = record(workload("stacks.c", *flags.split()), name, 500).folded.through(frames[-1])
    assert folded.total > 20
    assert folded.share(*ROOT) == 1
    # On a slow machine the timer fires before setitimer has returned.
    stacks = [[frame for frame in stack if frame != "setitimer"] for stack in from_main(folded)]
    assert all(stack[1:len(frames) + 1] == frames for stack in stacks), stacks


def test_walks_out_of_the_vdso(record, workload):
    recording = record(workload("stacks.c"), "in_vdso", 1500)
    inside = recording.folded.through("__kernel_clock_gettime")
    assert inside.total > recording.folded.total / 3
    assert inside.share(*ROOT, "in_vdso", "clock_gettime", "__kernel_clock_gettime") == 1


def test_keeps_more_than_a_thousand_frames(record, workload):
    folded = record(workload("stacks.c", SIGNED), "deep", 500, 1024).folded.through("leaf")
    assert {stack.count("recurse") for stack in folded.stacks} == {1024}
    assert folded.share(*ROOT, "deep") == 1


@pytest.mark.parametrize("flags, root", [("", "[truncated]"), (f"{FRAME_POINTERS} {SIGNED}", "_start")])
def test_only_frame_pointers_carry_on_past_a_huge_frame(record, workload, flags, root):
    program = workload("stacks.c", *flags.split())
    folded = record("--capture", "perf", program, "huge", 500).folded.through("leaf")
    assert folded.total > 20
    assert folded.under("stacks", root).count("huge", "leaf") == folded.total


def test_joins_kernel_frames(record, workload):
    folded = record(workload("stacks.c"), "in_kernel", 1500).folded
    assert folded.share(*ROOT, "in_kernel", "read", "el0_svc_[k]", "vfs_read_[k]") > 0.8


def test_a_coroutine_is_whole_from_its_own_base(record, workload):
    folded = record(workload("handovers.c"), "coroutine").folded.through("leaf")
    assert {stack[2:4] for stack in folded.stacks} == {("coroutine", "leaf")}
    assert "[truncated]" not in folded.frames


@pytest.mark.parametrize("flags, root", [("", "[truncated]"), (FRAME_POINTERS, "_start")])
def test_generated_code_needs_a_caller_with_a_frame_pointer(record, workload, flags, root):
    folded = record(workload("handovers.c", *flags.split()), "generate").folded.through("leaf")
    assert folded.total > 0
    assert folded.under("handovers", root).count("generate", "leaf") == folded.total
