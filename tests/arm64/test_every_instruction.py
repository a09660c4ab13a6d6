"""Stacks are exact wherever a sample falls."""
import pytest

from support.arm64 import FRAME_POINTERS, NO_TABLES, ROOT, SIGNED, from_main

pytestmark = pytest.mark.usefixtures("every_instruction")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", FRAME_POINTERS), ("gcc", "-static"), ("gcc", "-O0"), ("gcc", SIGNED),
    ("gcc", f"{SIGNED}+b-key -march=armv8.3-a"), ("gcc", NO_TABLES), ("gcc", f"{NO_TABLES} {SIGNED}"),
    ("clang", ""), ("clang", FRAME_POINTERS), ("clang", f"{FRAME_POINTERS} {SIGNED} -fuse-ld=lld"),
])
def test_leaves_prologues_and_epilogues_have_their_callers(record, workload, compiler, flags):
    folded = record(workload("calls.c", *flags.split(), compiler=compiler), 2000).folded
    chain = ("main", "outer", "inner", "leaf")
    ours = folded.where(lambda stack: set(stack) & set(chain[1:]))
    assert ours.share(*ROOT) == 1
    assert from_main(ours) == {chain[:2], chain[:3], chain}


@pytest.mark.parametrize("environment", [[], ["LD_BIND_NOT=1"]], ids=["bound", "lazy"])
def test_calls_through_the_plt_and_the_vdso(record, workload, environment):
    recording = record("--", "env", *environment, workload("stacks.c"), "in_vdso", 3000)
    ours = recording.folded.through("in_vdso")
    assert ours.total > 100
    assert {stack[:2] for stack in from_main(ours)} == {("main", "in_vdso")}
    assert not any(stack.count("in_vdso") > 1 for stack in ours.stacks)
    assert ours.share(*ROOT) == 1
    print(f"{ours.total} in the loop, whole {recording.complete:.2%}")
    assert recording.complete > 0.97
