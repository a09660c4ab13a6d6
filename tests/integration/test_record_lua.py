"""LuaJIT's functions among native frames, from Debian's stripped builds."""
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.folded import Folded
from support.lua import LUA, NGINX_CONFIG, SHAPES, fetch_original_luajit, frame, lua_part, split_of
from support.paths import SMOLDER
from support.programs import run, wait_until
from support.recording import ENDLESS, OUTPUTS, RATE, Recording, cpu_seconds

pytestmark = pytest.mark.usefixtures("as_root")

CHUNK = f"{SHAPES}:0_[j]"
TO_LUA = ["_start", "main", "lua_cpcall", "lua_pcall"]
MODES = ["-jon", "-joff"]


def noted(recording, words):
    return sum(note["count"] for note in recording.quality["notes"] if words in note["cause"])


def after_notice(recording):
    """Leaves out the first moments, which last longer on a busy machine."""
    early = recording.folded.where(lambda stack: CHUNK not in stack)
    assert early.total - noted(recording, "before their thread") < 0.1 * recording.folded.total, recording
    return recording.folded.through(CHUNK)


def assert_split(folded, *callers, record_property=lambda *_: None, **options):
    share, heavy = split_of(folded, *callers, **options)
    record_property("chain", share)
    record_property("heavy", heavy)
    assert share >= 0.85, folded
    assert heavy == pytest.approx(0.75, abs=0.08), folded


def record_shape(record, shape, mode="-jon", milliseconds=600):
    return record("-F", 997, "--", "luajit", mode, SHAPES, shape, milliseconds)


@pytest.mark.parametrize("mode", MODES)
def test_a_known_chain_and_split(record, mode, record_property):
    recording = record_shape(record, "plain", mode, 1500)
    assert recording.complete > 0.99
    assert_split(recording.folded, *TO_LUA, CHUNK, frame("plain"), frame("work"),
                 record_property=record_property)
    assert recording.folded.total == pytest.approx(1500, rel=0.15), "each sample counts once"


@pytest.mark.parametrize("mode", ["-jon", pytest.param("-joff", marks=pytest.mark.long)])
@pytest.mark.parametrize("shape, callers", [
    ("coroutines", ["relay", "producer"]),
    # forward() has made a tail call, so its name must not stick to guarded().
    ("indirect", ["guarded", "__index", "variadic"]),
    ("through_c", ["compare", "replace"]),
])
def test_every_kind_of_call(record, shape, callers, mode):
    folded = after_notice(record_shape(record, shape, mode))
    chain = [CHUNK, *map(frame, [shape, *callers, "work"]), frame("run", "split.lua")]
    assert lua_part(folded).under(*chain).total > 0.85 * folded.total, folded
    if shape == "through_c":
        assert folded.share(*TO_LUA, frame(shape), "qsort_r", frame("compare")) > 0.85


def test_c_helpers_hang_under_the_function_that_called_them(record):
    folded = after_notice(record_shape(record, "helper", "-joff"))
    in_libm = lua_part(folded.where(lambda stack: any(name.startswith("__sin") or name == "sin"
                                                      or name.startswith("libm.") for name in stack)))
    assert in_libm.total > 30
    assert set(in_libm.stacks) == {(CHUNK, frame("helper"), frame("sines"))}


def test_calls_that_a_trace_has_inlined(record):
    folded = after_notice(record_shape(record, "inlining"))
    assert lua_part(folded).under(CHUNK, frame("inlining"), frame("inlined")).total > 0.8 * folded.total


@pytest.mark.long
@pytest.mark.parametrize("mode", MODES)
def test_recursion_is_no_deeper_than_it_really_is(record, mode):
    folded = lua_part(after_notice(record_shape(record, "recursion", mode)))
    assert folded.share(CHUNK, frame("recursion"), frame("fibonacci")) > 0.85
    assert 15 <= max(stack.count(frame("fibonacci")) for stack in folded.stacks) <= 25


@pytest.mark.long
def test_deep_stacks_are_whole_or_say_that_they_are_not(record):
    deep = after_notice(record_shape(record, "deep")).through(frame("work"))
    assert {stack.count(frame("descend")) for stack in deep.stacks} == {901}
    recording = record_shape(record, "too_deep")
    cut = recording.folded.through(frame("work"))
    assert cut.under("luajit", "[truncated]", frame("descend")).total == cut.total > 100
    assert noted(recording, "1,024 Lua frames") >= cut.total


def test_flushed_traces_and_collected_code_get_no_wrong_names(record):
    recording = record_shape(record, "churn", milliseconds=1000)
    folded = after_notice(recording)
    assert recording.complete > 0.98
    assert folded.count(frame("run_fresh")) > 0.5 * folded.total
    for caller, own, other in (("odd", "aaa", "bbb"), ("even", "bbb", "aaa")):
        names = folded.through(frame(caller)).frames
        assert not [name for name in names if other in name and name.endswith("_[j]") and "/" not in name]
        assert {f"{own} ({own}:1)_[j]", "[unknown Lua function]_[j]"} & names
    assert noted(recording, "were gone") == folded.count("[unknown Lua function]_[j]")


def test_damaged_debug_data(record):
    folded = after_notice(record_shape(record, "damaged"))
    assert folded.share(frame("damaged"), frame("work")) > 0.85


def test_children_that_come_and_go(record):
    script = f"for i in 1 2 3; do luajit {SHAPES} plain 20; luajit {SHAPES} plain 500; done"
    recording = record("--", "sh", "-c", script)
    assert recording.complete > 0.98, recording
    assert recording.folded.count(CHUNK, frame("plain")) > 100
    assert recording.folded.total == pytest.approx(1.56 * RATE, rel=0.2)


def test_children_that_are_gone_before_they_are_read(record):
    recording = record("--", "sh", "-c", f"for i in $(seq 15); do luajit {SHAPES} plain 20; done")
    assert recording.complete > 0.98 and recording.folded.share(*TO_LUA) > 0.8, recording


@pytest.mark.parametrize("build", ["installed", pytest.param("original", marks=pytest.mark.long)])
def test_a_vm_in_each_thread_of_another_program(record, workload, build):
    folder = fetch_original_luajit() / "lib/x86_64-linux-gnu" if build == "original" else ""
    host = workload("lua/host.c", "-l:libluajit-5.1.so.2")
    recording = record("-F", 997, "--", "env", f"LD_LIBRARY_PATH={folder}", host, SHAPES, "plain", 1000)
    assert_split(after_notice(recording), "run_script", CHUNK)


@pytest.mark.parametrize("mode", MODES)
def test_without_bpf_native_frames_are_whole(can_sample, tmp_path, mode):
    run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh", SMOLDER,
        "record", "-F", 997, *OUTPUTS, "--", "luajit", mode, SHAPES, "through_c", 400, cwd=tmp_path)
    recording = Recording(tmp_path)
    leaf = "[LuaJIT trace]_[j]" if mode == "-jon" else "[LuaJIT interpreter]_[j]"
    assert recording.complete > 0.98
    assert recording.folded.share(*TO_LUA, "[LuaJIT interpreter]_[j]", "qsort_r", leaf) > 0.85
    cause = "showing Lua functions is turned off: BPF capture needs the kernel's BTF"
    assert noted(recording, cause) > 0.9 * recording.folded.total


def test_an_unknown_build_keeps_its_native_frames(record, tmp_path):
    """The copy differs in how it enters a trace, which it never does."""
    program = Path(shutil.copy(shutil.which("luajit"), tmp_path))
    known = bytes.fromhex("488b04c1 488b4058")
    program.write_bytes(program.read_bytes().replace(known, known[:-1] + b"\x60"))
    recording = record("--", program, "-joff", SHAPES, "recursion", 300)
    assert not [name for name in recording.folded.frames if name.endswith("_[j]")]
    assert recording.folded.share(*TO_LUA) > 0.85
    assert noted(recording, "this build of LuaJIT") > 0.85 * recording.folded.total


def test_the_daemon_loads_the_reader_when_lua_turns_up(tmp_path, spawn, workload):
    script = f"{workload('split.c')} {ENDLESS} & read go; kill $!; exec luajit {SHAPES} plain {ENDLESS}"
    shell = spawn("sh", "-c", script, stdin=subprocess.PIPE)
    with Daemon(tmp_path / "state", "-p", shell.pid, "-F", RATE) as daemon:
        daemon.wait_for_samples(20)
        shell.stdin.close()
        wait_until(lambda: daemon.folded().count(*TO_LUA, CHUNK, frame("work")) > 50, "Lua frames")


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_nginx_under_load(record, spawn, tmp_path, record_property):
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, folder=LUA))
    nginx = spawn("/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")
    wait_until(lambda: accepts(port), "nginx")
    recording = record("-p", nginx.pid, "--", "wrk", "-t1", "-c16", "-d3s", f"http://127.0.0.1:{port}/")
    handle, = (name for name in recording.folded.frames if name.startswith("handle (content_by_lua"))
    assert recording.complete > 0.98
    assert_split(recording.folded, "main", "ngx_process_events_and_timers", "ngx_http_lua_run_thread", handle,
                 record_property=record_property)


@pytest.mark.long
@pytest.mark.parametrize("mode", MODES)
def test_attaching_to_the_original_luajit(record, spawn, mode, record_property):
    program = spawn(fetch_original_luajit() / "bin/luajit", mode, SHAPES, "coroutines", ENDLESS)
    wait_until(lambda: cpu_seconds(program.pid) > 0.1, "the script to start")
    assert_split(record("-p", program.pid, "-d", 3).folded, *TO_LUA, CHUNK, frame("relay"), frame("producer"),
                 record_property=record_property)


@pytest.mark.parametrize("kind, function, least", [
    (["--off-cpu"], "doze", 390_000), (["--wall"], "doze", 390_000), (["--heap"], "hoard", 6_000_000),
    (["-e", "page-faults"], "hoard", 1500), (["-e", "syscalls:sys_enter_clock_nanosleep"], "hoard", 20),
])
def test_every_kind_has_lua_functions(smolder, kind, function, least):
    command = ["luajit", "-joff", LUA / "kinds.lua"]
    folded = Folded.parse(smolder("record", *kind, "--format", "folded", "-o", "-", *command).stdout)
    named = folded.where(lambda stack: any(name.startswith(function) for name in stack))
    assert named.total > least, folded


def test_a_wait_that_outlasts_the_recording_has_them_too(record, spawn):
    script = "ffi = require('ffi') ffi.cdef('int pause();') local function doze() ffi.C.pause() end doze()"
    pid = spawn("luajit", "-joff", "-e", script).pid
    wait_until(lambda: "pause" in Path(f"/proc/{pid}/wchan").read_text(), "it to sleep")
    folded = record("--off-cpu", "-p", pid, "-d", "300ms").folded
    assert folded.total and all(any(name.startswith("doze") for name in stack) for stack in folded.stacks)
