"""Stacks that libc did not start, or that pass through code with no unwind tables."""
import pytest

NO_TABLES = "-fno-asynchronous-unwind-tables -fno-omit-frame-pointer -momit-leaf-frame-pointer"


@pytest.mark.parametrize("flags", ["", NO_TABLES])
def test_a_program_without_libc(record, workload, flags):
    program = workload("bare.c", "-static", "-nostdlib", "-fno-toplevel-reorder", *flags.split())
    folded = record("--stacks", "user", program).folded.through("leaf")
    assert set(folded.stacks) == {("bare", "_start", "run", "middle", "leaf")}


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_coroutine_is_whole_from_its_own_base(record, workload, flags):
    folded = record(workload("handovers.c", *flags), "coroutine").folded.through("leaf")
    assert folded.total > 0
    assert "[truncated]" not in folded.frames
    assert {stack[2:4] for stack in folded.stacks} == {("coroutine", "leaf")}


def test_code_generated_into_a_memfd(record, workload):
    folded = record(workload("handovers.c"), "generate").folded.through("leaf")
    assert folded.share("_start", "main", "generate", "leaf") > 0.9
    assert any(frame.endswith("_[j]") for frame in folded.frames)
