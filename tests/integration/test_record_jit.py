"""Generated code gets the name that its runtime gave it at the time."""
import os

import pytest

from support.conda import conda_prefix
from support.node import IN_FRAMELESS_BUILTINS, NAME_INTERPRETED
from support.paths import WORKLOADS
from support.programs import wait_until
from support.recording import cpu_seconds


def assert_named_by_time(folded):
    assert folded.through("run_first").share("first_[j]") > 0.3
    assert folded.through("run_second").share("second_[j]") > 0.3
    assert folded.count("run_first", "second_[j]") == folded.count("run_second", "first_[j]") == 0


def test_a_reused_address_has_the_name_of_its_time(record, workload):
    recording = record(workload("jit.c"), 2400)
    assert_named_by_time(recording.folded)
    assert recording.complete > 0.95


def test_the_map_is_found_inside_a_container(as_root, record, workload):
    script = 'exec 3<"$0"; mount -t tmpfs none /tmp; cp /dev/fd/3 /tmp/jit; exec /tmp/jit 2400'
    recording = record("unshare", "--pid", "--mount", "--fork", "sh", "-c", script, workload("jit.c"))
    assert_named_by_time(recording.folded)


def test_another_users_map_is_not_believed(as_root, record, workload):
    recording = record(workload("jit.c"), 400, 65534)
    assert recording.folded.count("first_[j]") == 0 and "belongs to another user" in recording.stderr


def holds(stack, *parts):
    rest = iter(stack)
    return all(any(part in name for name in rest) for part in parts)


def assert_chain_and_split(folded, chain, heavy, light):
    """Leaves out the runtime's own start, which comes before the chain's second function."""
    work = folded.where(lambda stack: any(holds(stack, part) for part in (chain[1], heavy, light)))
    heavy, light = (work.where(lambda stack: holds(stack, *chain, leaf)).total for leaf in (heavy, light))
    print(f"{heavy} + {light} of {work.total} samples show the chain, of {folded.total} in all")
    assert work.total > folded.total / 2 and heavy + light > 0.9 * work.total, folded
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.07)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", pytest.param("--perf-prof", marks=pytest.mark.long)])
def test_node(record, flag):
    recording = record("node", flag, NAME_INTERPRETED, WORKLOADS / "split.js", 1200)
    chain = ["__libc_start_main", "outer ", "v8::internal::Execution::Call", "middle "]
    assert_chain_and_split(recording.folded, chain, "heavy ", "light ")
    assert "no perf map" not in recording.stderr


def test_node_s_frameless_builtins_keep_their_caller(record):
    folded = record(*IN_FRAMELESS_BUILTINS).folded
    # Debian's Node has no names for them.
    builtins = folded.where(lambda stack: holds(stack, "outer ") and
                            stack[-1].startswith(("Builtins_", "libnode.so")))
    assert builtins.total > 50, folded
    assert builtins.where(lambda stack: holds(stack, "label ")).total > 0.9 * builtins.total


def test_node_without_a_map_or_bpf_is_told_the_flag(record):
    recording = record("--capture", "perf", "node", WORKLOADS / "split.js", 700)
    assert "Node writes no perf map" in recording.stderr and "--perf-basic-prof" in recording.stderr


@pytest.mark.long
def test_node_may_drop_code_and_be_killed(spawn, start_recording):
    script = """for (let i = 0; ; i++) {
        const fresh = Function(`let x = ${i}; for (let j = 0; j < 3e5; j++) x ^= j`);
        fresh();
        fresh();
        if (i % 50 == 0) gc();
    }"""
    node = spawn("node", "--perf-basic-prof", "--expose-gc", "-e", script)
    recorder = start_recording("-p", node.pid)
    wait_until(lambda: cpu_seconds(node.pid) > 3, "Node to run")
    node.kill()
    recording = recorder.finish()
    os.unlink(f"/tmp/perf-{node.pid}.map")
    assert recording.complete > 0.9 and recording.folded.where(lambda stack: holds(stack, "JS:")).total > 100


@pytest.fixture(params=["3.12", "3.14"])
def python(request):
    return conda_prefix(f"python={request.param}") / "bin/python"


@pytest.mark.long
@pytest.mark.parametrize("mode", ["alone", "forked"])
def test_python(record, python, mode):
    recording = record(python, "-X", "perf", WORKLOADS / "split.py", 1500, mode)
    chain = ["__libc_start_main", "py::outer:", "map_next", "py::middle:"]
    assert_chain_and_split(recording.folded, chain, "py::heavy:", "py::light:")
    assert "no perf map" not in recording.stderr
    mapped = recording.folded.where(lambda stack: holds(stack, "py::heavy:"))
    assert not mapped.where(lambda stack: holds(stack, "heavy (")).total


@pytest.mark.long
@pytest.mark.parametrize("mode", ["alone", "forked"])
def test_python_without_bpf_or_a_map_is_told_the_flag(record, python, mode):
    assert "Start it with -X perf" in record("--capture", "perf", python, WORKLOADS / "split.py", 300,
                                             mode).stderr


@pytest.mark.long
def test_python_may_drop_code_and_be_killed(spawn, start_recording, python):
    script = """import gc, itertools
for number in itertools.count():
    name = ["even", "odd"][number % 2]
    exec(f"def {name}(): sum(range(99999))\\ndef call_{name}(): {name}()\\ncall_{name}()", {})
    gc.collect()"""
    program = spawn(python, "-X", "perf", "-c", script)
    recorder = start_recording("-p", program.pid)
    wait_until(lambda: cpu_seconds(program.pid) > 1.5, "Python to run")
    program.kill()
    folded = recorder.finish().folded
    os.unlink(f"/tmp/perf-{program.pid}.map")
    for own, other in ("even", "odd"), ("odd", "even"):
        called = folded.through(f"py::call_{own}:<string>_[j]")
        assert called.count(f"py::{own}:<string>_[j]") > 50 and not called.count(f"py::{other}:<string>_[j]")
