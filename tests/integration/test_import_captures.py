"""Fresh captures from the real tools, each of a workload that the test starts."""
import gzip
import os
import re
import shutil
import subprocess

import pytest

from support.folded import Folded
from support.paths import WORKLOADS
from support.programs import run


def collapse(smolder, *arguments, **options):
    return Folded.parse(smolder("collapse", *arguments, **options).stdout)


def perf_record(tmp_path, program, *flags):
    flags += ("--user-callchains",) if os.geteuid() else ()
    run("perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-c", 2_000_000, *flags,
        "-o", "perf.data", "--", program, 160, cwd=tmp_path)
    return run("perf", "script", cwd=tmp_path).stdout


@pytest.fixture
def split(workload):
    return workload("split.c", "-g", "-fno-omit-frame-pointer")


def test_perf_as_text_and_as_data(smolder, tmp_path, split, can_sample):
    text = perf_record(tmp_path, split, "-g")
    result = smolder("collapse", input=text)
    stacks = Folded.parse(result.stdout)
    assert result.stderr == ""
    assert stacks.total == 2_000_000 * text.count("cpu-clock")
    assert stacks.under("split").count("main", "work", "heavy") > stacks.count("main", "work", "light") > 0

    assert smolder("collapse", "perf.data").stdout == result.stdout
    packed = gzip.compress((tmp_path / "perf.data").read_bytes())
    assert smolder("collapse", input=packed).stdout.decode() == result.stdout
    missing = smolder("collapse", "perf.data", env={**os.environ, "PATH": str(tmp_path)}, status=1)
    assert "Install linux-perf" in missing.stderr


def test_a_damaged_perf_data_is_an_error(smolder):
    assert b"perf script failed" in smolder("collapse", input=b"PERFILE2" + b"\1" * 200, status=1).stderr


@pytest.mark.long
@pytest.mark.parametrize("flags, frames", [
    ([], ["heavy"]),
    (["--call-graph", "dwarf"], ["_start", "main", "work", "heavy", "burn"]),
])
def test_perf_in_other_modes(smolder, tmp_path, split, can_sample, flags, frames):
    text = perf_record(tmp_path, split, *flags)
    stacks = collapse(smolder, input=text)
    assert stacks.total == 2_000_000 * text.count("cpu-clock")
    assert stacks.share("split", *frames) > 0.2


def test_gdb(smolder, split):
    steps = ["break heavy", "run", "bt", "continue", "thread apply all bt", "bt full"]
    text = run("gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), "--args", split, 80).stdout
    stacks = collapse(smolder, input=text)
    assert stacks.under("main", "work", "heavy").total == stacks.total == 3


@pytest.mark.long
def test_jstack(smolder, spawn):
    java = spawn("java", WORKLOADS / "Contended.java", stdout=subprocess.PIPE)
    assert java.stdout.readline() == b"ready\n"
    text = run("jstack", java.pid).stdout + run("jstack", "-l", java.pid).stdout
    result = smolder("collapse", input=text)
    stacks = Folded.parse(result.stdout)
    assert result.stderr == ""
    assert stacks.count("worker", "java.lang.Thread.run", "Contended.spin") == 2
    assert "Finalizer" not in stacks.roots
    assert collapse(smolder, "--state=BLOCKED", input=text).count("Contended.spin") == 4


@pytest.mark.long
def test_go(smolder, tmp_path):
    run("go", "run", WORKLOADS / "self_profile.go", cwd=tmp_path)
    result = smolder("collapse", input=run("go", "tool", "pprof", "-raw", "cpu.pprof", cwd=tmp_path).stdout)
    stacks = Folded.parse(result.stdout)
    assert result.stderr == ""
    assert stacks.share("runtime.main", "main.main", "main.spin") > 0.8
    table = run("go", "tool", "pprof", "-top", "-sample_index=samples", "cpu.pprof", cwd=tmp_path).stdout
    assert f"of {stacks.total} total" in table


@pytest.mark.long
def test_bpftrace(smolder, split, as_root):
    program = "profile:hz:499 /pid == cpid/ { @[kstack, ustack, comm] = count(); }"
    text = run("bpftrace", "-e", program, "-c", f"{split} 400").stdout
    stacks = collapse(smolder, input=text)
    assert stacks.total == sum(map(int, re.findall(r"(?m)\]: (\d+)$", text)))
    assert stacks.under("split").total > 0.8 * stacks.total


def dump_heap(tmp_path, program, blocks):
    settings = f"prof:true,prof_final:true,prof_accum:true,lg_prof_sample:12,prof_prefix:{blocks}"
    run(program, blocks, cwd=tmp_path,
        env={**os.environ, "LD_PRELOAD": "libjemalloc.so.2", "MALLOC_CONF": settings})
    return next(tmp_path.glob(f"{blocks}.*.heap"))


@pytest.mark.parametrize("flags, values", [
    ([], ["inuse_space", "inuse_objects"]),
    (["-no-pie"], ["alloc_space"]),
    (["-fuse-ld=lld"], ["alloc_objects"]),
])
def test_jemalloc_totals_are_those_of_jeprof(smolder, tmp_path, workload, flags, values):
    program = workload("hoard.c", "-g", *flags)
    dump = dump_heap(tmp_path, program, 20_000)
    for value in values:
        report = run("jeprof", "--text", "--show_bytes", f"--{value}", program, dump).stdout
        result = smolder("render", "--format=folded", "--value", value, dump)
        assert Folded.parse(result.stdout).total == int(re.search(r"Total: (\d+)", report)[1])
    stacks = collapse(smolder, dump)
    leaves = stacks.where(lambda stack: stack[-2:] == ("main", "keep_small"))
    assert leaves.total == pytest.approx(20_000 * 224, rel=0.25)
    assert stacks.count("main", "keep_large") == 4 << 20
    assert stacks.count("churn") == 0


def test_jemalloc_with_a_program_that_has_moved(smolder, tmp_path, workload):
    shutil.copy(workload("hoard.c", "-g"), tmp_path / "server")
    before, after = (dump_heap(tmp_path, tmp_path / "server", blocks) for blocks in (10_000, 40_000))
    (tmp_path / "server").rename(tmp_path / "copy")
    result = smolder("collapse", before)
    assert "keep_large" not in result.stdout
    assert "server cannot be opened" in result.stderr
    assert "cannot open missing" in smolder("collapse", "--binary=missing", before, status=1).stderr

    columns = smolder("diff", "--binary=copy", before, after).stdout
    assert f"main;keep_large {4 << 20} {4 << 20}\n" in columns
    old, new = map(int, re.search(r"keep_small (\d+) (\d+)", columns).groups())
    assert new > 2.5 * old
    assert "keep_small" in smolder("render", "--binary=copy", after, "--reverse", "--invert").stdout


def test_jemalloc_says_why_frames_have_no_names(smolder, tmp_path, workload):
    program = workload("hoard.c", "-g")
    dump = dump_heap(tmp_path, program, 10_000)
    other_build = smolder("collapse", "--binary", workload("hoard.c", "-g", "-O0"), dump)
    assert "is not the build that was running" in other_build.stderr
    assert not {"main", "keep_small", "keep_large", "churn"} & Folded.parse(other_build.stdout).frames
    run("strip", program, "-o", tmp_path / "stripped")
    assert "has no symbols for code that allocated" in smolder("collapse", "--binary=stripped", dump).stderr
