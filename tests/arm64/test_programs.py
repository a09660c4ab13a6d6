"""Debian's own programs, runtimes that are not walked, and the daemon."""
import os

import pytest

from support.folded import Folded
from support.go import SOURCES
from support.paths import CACHE
from support.programs import run

PYTHON = """
import hashlib, json, re, time, zlib
while time.process_time() < 6:
    text = re.sub("1", "x", json.dumps(sorted(map(str, range(999))))).encode()
    hashlib.sha256(zlib.compress(text) * 20)
"""


@pytest.mark.parametrize("command, function", [
    (["python3", "-c", PYTHON], "<module> (<string>:1)_[j]"),
    (["xz", "-T2", "-1", "-k", "-f", "-S", ".test", "/usr/bin/python3.11"], None),
    (["bash", "-c", "for ((i = 0; i < 30000; i++)); do x=${i//1/2}; done"], "execute_command"),
], ids=["python", "xz", "bash"])
def test_stripped_programs_have_whole_stacks(record, command, function):
    recording = record("--", *command)
    print(f"{recording.folded.total} samples, whole {recording.complete:.2%}\n{recording.stderr}")
    assert recording.folded.total > 100
    assert recording.complete >= 0.98
    assert not function or recording.folded.share("__libc_start_main", function) > 0.5


def test_stops_at_generated_code_in_a_process_with_a_jvm(record, workload):
    library = workload("split.c", "-shared", "-fPIC", name="libjvm.so")
    program = workload("handovers.c", "-fno-omit-frame-pointer")
    recording = record("--", "env", f"LD_PRELOAD=/usr/local/bin/{library}", program, "generate")
    assert {stack[1] for stack in recording.folded.through("leaf").stacks} == {"[truncated]"}
    assert "Java frames are walked only on x86-64" in recording.stderr


@pytest.mark.parametrize("option, frames", [("-joff", ["_start", "lua_pcall"]), ("-jon", ["[truncated]"])])
def test_luajit_has_only_native_frames(record, option, frames):
    script = "local x = 0; while os.clock() < 2 do for i = 1, 1e5 do x = x + i % 7 end end"
    recording = record("--", "luajit", option, "-e", script)
    assert recording.folded.where(lambda stack: not stack[-1].endswith("_[k]")).share(*frames) > 0.6
    assert "Lua functions are shown only on x86-64" in recording.stderr


def test_go_has_exact_callers_up_to_a_switch_of_stacks(guest, record, tmp_path):
    environment = {**os.environ, "GOARCH": "arm64", "CGO_ENABLED": "0", "GOCACHE": str(CACHE / "go-build")}
    run("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", tmp_path / "plain", "./plain",
        cwd=SOURCES, env=environment, timeout=500)
    recording = record(guest.install(tmp_path / "plain"), 1000, "split", "system", "signals", "garbage")
    print(recording.stderr)
    leaves = recording.folded.where(lambda stack: stack[-1] == "main.leaf")
    assert leaves.total > 50
    root = ("runtime.goexit", "main.main.func1", "main.repeat", "main.split")
    assert {stack[1:] for stack in leaves.stacks} == {
        (*root, name, "main.inlined_[i]", "main.leaf") for name in ("main.heavy", "main.light")}
    switched = recording.folded.through("runtime.systemstack", "runtime.Stack.func1")
    assert {stack[1:3] for stack in switched.stacks} == {("[truncated]", "runtime.systemstack")}
    assert "Go's runtime is understood only on x86-64" in recording.stderr


def test_names_lines_and_inlined_functions(record, workload):
    folded = record(workload("split.c", "-g"), 1000).folded
    assert folded.share("main", "work", "heavy", "burn_[i]") > 0.5


def test_tells_the_contexts_of_a_whole_machine_apart(record, workload):
    script = f"{workload('split.c')} 1000; {workload('stacks.c')} in_kernel 1000"
    folded = record("-a", "--by", "context", "--", "sh", "-c", script).folded
    assert folded.where(lambda stack: stack[-1] == "heavy").roots == {"user"}
    assert folded.under("kernel").count("in_kernel", "vfs_read_[k]") > 100
    assert not folded.under("user").count("vfs_read_[k]")
    assert not folded.under("kernel").count("do_idle_[k]")


def test_the_daemon_answers_a_query(guest, workload, tmp_path):
    guest.run(f"""
        smolderd --config /dev/null --state-dir /var/tmp/state --socket /run/smolder.sock 2>log &
        daemon=$!
        wait_until grep -q 'serving on' log
        {workload("split.c", "-g", "-mbranch-protection=standard")} 12000
        smolder query --socket /run/smolder.sock --since 5m -o all.folded -o all.svg
        kill $daemon; wait $daemon
    """, cwd=tmp_path, timeout=500)
    folded = Folded.read(tmp_path / "all.folded").under("split")
    heavy, light = (folded.count("_start", "main", "work", name) for name in ("heavy", "light"))
    print(f"heavy {heavy}, light {light}, all {folded.total}")
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.07)
    assert (heavy + light) / folded.total > 0.95
    assert folded.count("heavy", "burn_[i]") > 0
    assert "heavy" in (tmp_path / "all.svg").read_text()
