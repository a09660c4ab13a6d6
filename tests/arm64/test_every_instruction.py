"""Stacks are exact wherever a sample falls."""
import pytest

from support.arm64 import FRAME_POINTERS, NO_TABLES, ROOT, SIGNED, from_main
from support.recording import ENDLESS, OUTPUTS, Recording


@pytest.fixture
def record_running(guest, every_instruction, tmp_path):
    """The recorder is slowed too and may lose events, so the program has its mappings before it starts."""
    def run(command):
        return Recording(tmp_path, guest.run(f"""
            {command} &
            wait_until busybox awk '{{ exit $1 < 5e8 }}' /proc/$!/schedstat
            smolder record -F 99 --stacks user {' '.join(OUTPUTS)} -p $! -d 3
        """, cwd=tmp_path).stderr)
    return run


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", FRAME_POINTERS), ("gcc", "-static"), ("gcc", "-O0"), ("gcc", SIGNED),
    ("gcc", f"{SIGNED}+b-key -march=armv8.3-a"), ("gcc", NO_TABLES), ("gcc", f"{NO_TABLES} {SIGNED}"),
    ("clang", ""), ("clang", FRAME_POINTERS), ("clang", f"{FRAME_POINTERS} {SIGNED} -fuse-ld=lld"),
])
def test_leaves_prologues_and_epilogues_have_their_callers(record_running, workload, compiler, flags):
    program = workload("calls.c", *flags.split(), compiler=compiler)
    folded = record_running(f"{program} {ENDLESS}").folded
    chain = ("main", "outer", "inner", "leaf")
    ours = folded.where(lambda stack: set(stack) & set(chain[1:]))
    assert ours.share(*ROOT) == 1
    assert from_main(ours) == {chain[:2], chain[:3], chain}


@pytest.mark.parametrize("environment", ["", "LD_BIND_NOT=1"], ids=["bound", "lazy"])
def test_calls_through_the_plt_and_the_vdso(record_running, workload, environment):
    recording = record_running(f"{environment} {workload('stacks.c')} in_vdso {ENDLESS}")
    ours = recording.folded.through("in_vdso")
    assert ours.total > 30
    assert {stack[:2] for stack in from_main(ours)} == {("main", "in_vdso")}
    assert not any(stack.count("in_vdso") > 1 for stack in ours.stacks)
    assert ours.share(*ROOT) == 1
    print(f"{ours.total} in the loop, whole {recording.complete:.2%}")
    assert recording.complete > 0.95
