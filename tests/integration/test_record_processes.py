"""Targets, and processes that come, go and change."""
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.programs import read_threads, wait_until
from support.recording import ENDLESS


def threads_of(pid):
    return {comm.strip(): tid for tid, comm in read_threads(pid, "comm").items()}


@pytest.fixture
def two_workers(spawn, workload):
    process = spawn(workload("lives.c"), "threads", ENDLESS)
    wait_until(lambda: {"first", "second"} <= set(threads_of(process.pid)), "the workers")
    return process.pid


def test_a_process_with_all_its_threads_and_nothing_else(record, two_workers, spawn, workload):
    spawn(workload("split.c"), ENDLESS)
    recording = record("-p", two_workers, "-d", "500ms", "--by", "pid,comm,thread")
    assert {stack[1:3] for stack in recording.folded.stacks} == {("lives", "first"), ("lives", "second")}
    assert [str(two_workers) in root for root in recording.folded.roots] == [True]
    assert recording.complete > 0.95


def test_one_thread(record, two_workers):
    folded = record("-t", threads_of(two_workers)["second"], "-d", "400ms").folded
    assert folded.share("second_worker") == 1


def test_several_processes(record, two_workers, spawn, workload):
    other = spawn(workload("split.c"), ENDLESS)
    assert record("-p", f"{two_workers},{other.pid}", "-d", "500ms").folded.roots == {"lives", "split"}


def test_a_process_named_twice_is_counted_once(record, spawn, workload):
    pid = spawn(workload("split.c"), ENDLESS).pid
    recording = record("-F", 100, "-p", f"{pid},{pid}", "-t", pid, "--", "sh", "-c",
                       f"cat /proc/{pid}/schedstat >used; sleep 1; cat /proc/{pid}/schedstat >>used")
    before, after = (int(line.split()[0]) for line in Path(f"/proc/{pid}/cwd/used").read_text().splitlines())
    assert 0 < recording.folded.total < 1.7 * (after - before) / 1e7


@pytest.mark.parametrize("options", [[], ["--no-children"]])
def test_descendants_present_and_future(record, spawn, workload, tmp_path, options):
    for fifo in ("go", "done"):
        os.mkfifo(tmp_path / fifo)
    parent = spawn("sh", "-c", f"""
        sh -c '{workload("split.c")} {ENDLESS}; :' &
        echo; read _ <go
        {workload("stacks.c")} deep 200
        exec {workload("lives.c")} then_exec 200 /bin/sh -c 'echo >done; read _ <go'
    """, stdout=subprocess.PIPE)
    parent.stdout.readline()
    # The command only sets how long to record. A target that ended first would get it a SIGTERM.
    roots = record("-p", parent.pid, *options, "--", "sh", "-c", "echo >go; read _ <done").folded.roots
    assert roots - {"sh"} == ({"lives"} if options else {"lives", "split", "stacks"})


def test_exec_changes_the_names(record, workload):
    # Without PIE, both programs use the same addresses.
    first, second = workload("lives.c", "-no-pie"), workload("split.c", "-no-pie")
    folded = record(first, "then_exec", 200, second, 200).folded
    assert folded.under("lives").share("_start", "main", "then_exec") > 0.9
    assert folded.under("split").share("_start", "main", "work") > 0.9


def test_workers_outlive_the_main_thread(record, workload):
    recording = record(workload("lives.c"), "main_exits", 400)
    assert recording.folded.share("lives", "first_worker") > 0.9
    assert recording.complete > 0.95


def test_attaches_after_the_main_thread_has_gone(record, spawn, workload):
    pid = spawn(workload("lives.c"), "main_exits", ENDLESS).pid
    wait_until(lambda: not Path(f"/proc/{pid}/maps").read_text(), "the main thread to exit")
    recording = record("-p", pid, "-d", "400ms")
    assert recording.folded.share("lives", "first_worker") > 0.9
    assert recording.complete > 0.95


def test_children_that_fork_and_live_for_milliseconds(record, workload):
    assert record(workload("lives.c"), "forks", 5, 60).folded.share("_start", "main", "forks") > 0.9


def test_programs_that_live_for_milliseconds(record, workload):
    folded = record("sh", "-c", f"for i in $(seq 50); do {workload('stacks.c')} deep 6; done").folded
    assert folded.under("stacks").share("_start", "main", "deep", "leaf") > 0.8
    assert folded.under("stacks").through("leaf").count("[truncated]") == 0


def test_odd_names_keep_every_output_valid(record, workload, tmp_path):
    names = ["a b 12", "semi;colon", "new\nline", "</svg>&\"']]>", "bad\udcff\udcc3", "\x1b[2J", ") R (1"]
    recording = record("--by", "thread", "-o", "out.svg", "-o", "out.txt", workload("lives.c"), "renames", 80,
                       *names)
    folded = recording.folded.through("renames")
    assert len(folded.roots - {"lives"}) == len(names)
    assert {stack[1] for stack in folded.stacks} == {"_start"}
    assert ElementTree.parse(tmp_path / "out.svg").getroot().tag.endswith("svg")
    assert "\x1b" not in recording.stderr + (tmp_path / "out.txt").read_text()


def test_attaches_to_an_odd_name_at_an_odd_path(record, spawn, workload, tmp_path):
    program = tmp_path / ") 1 (\n; (deleted)"
    program.write_bytes(workload("split.c").read_bytes())
    program.chmod(0o755)
    folded = record("-p", spawn(program, ENDLESS).pid, "-d", "400ms").folded
    assert folded.share("_start", "main", "work") > 0.9


@pytest.mark.parametrize("view, workers", [
    (["--only", "thread=f*"], {"first_worker"}),
    (["--only", "thread!=f*"], {"second_worker"}),
    (["--only", "thread=first", "--only", "thread=second", "--no-inline"], {"first_worker", "second_worker"}),
    (["--focus", "^second_"], {"second_worker"}),
    (["--ignore", "^second_"], {"first_worker"}),
])
def test_views_filter_a_recording(record, workload, view, workers):
    frames = record(*view, workload("lives.c"), "threads", 80).folded.frames
    assert frames & {"first_worker", "second_worker"} == workers


def test_cpu_time_as_the_value(record, workload):
    recording = record("-F", 100, "--value", "cpu", workload("split.c"), 400)
    assert recording.folded.total == recording.quality["samples"] * 10_000_000
    assert recording.folded.total == pytest.approx(400e6, rel=0.5)
