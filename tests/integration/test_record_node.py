"""JavaScript is named in a Node that was started with no flag."""
import collections
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from support.conda import conda_prefix
from support.daemon import Daemon
from support.paths import WORKLOADS
from support.programs import run, wait_until
from support.recording import ENDLESS, work

FOLDER = WORKLOADS / "node"
SPLIT = FOLDER / "split.js"
UNKNOWN = "[unknown JavaScript function]_[j]"
WITH_PACKAGES = ["env", "NODE_PATH=/usr/share/nodejs"]
ONLY_BASELINE = ["--always-sparkplug", "--no-opt", "--no-maglev"]
FAST = ["-F", 999]


@pytest.fixture(params=["system", *(pytest.param(each, marks=pytest.mark.long) for each in (18, 22, 24, 26))])
def node(request, as_root):
    return "node" if request.param == "system" else conda_prefix(f"nodejs={request.param}") / "bin/node"


def frame(name, path, line):
    return f"{name} ({path}:{line})_[j]"


def is_rooted(stack):
    return "[truncated]" not in stack and not any(name.startswith("[unknown") for name in stack)


@pytest.fixture
def record_running(spawn, start_recording):
    """Records a command for 0.7 s of its CPU time, once it has started up."""
    def run_once(*command, flags=()):
        process = spawn(*command)
        work(process.pid, 0.4)
        recorder = start_recording(*FAST, *flags, "-p", process.pid)
        work(process.pid, 0.7)
        recorder.send_signal(signal.SIGINT)
        return recorder.finish()
    return run_once


def assert_split(folded, lines, share=0.95, is_strict=False):
    """`lines` are those of outer(), of middle() at each call, and of heavy() and light()."""
    outer, first, second, heavy, light = lines
    noticed = folded.where(lambda stack: UNKNOWN not in stack or "outer" in str(stack))
    assert noticed.total > folded.total / 2
    folded = folded if is_strict else noticed
    chain = folded.where(is_rooted).through(frame("outer", SPLIT, outer), "v8::internal::Execution::Call")
    heavy = chain.count(frame("middle", SPLIT, first), frame("heavy", SPLIT, heavy))
    light = chain.count(frame("middle", SPLIT, second), frame("light", SPLIT, light))
    print(f"{heavy} + {light} of {folded.total} samples show the chain")
    assert heavy + light > share * folded.total > 100, folded
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.02 if is_strict else 0.06)
    assert not any("Builtins_" in name for name in chain.frames)


def test_a_running_process_shows_its_chain_and_split(record_running, node):
    recording = record_running(node, SPLIT, ENDLESS)
    assert_split(recording.folded, [18, 13, 13, 3, 8])
    assert "perf map" not in recording.stderr


@pytest.mark.long
def test_with_enough_samples_the_split_is_within_two_points(spawn, tmp_path, node):
    """A daemon's later windows have no samples from before the process was noticed, so none is excused."""
    process = spawn(node, SPLIT, ENDLESS)
    with Daemon(tmp_path / "state", "-p", process.pid, "-F", 2999, "--window", "1s") as daemon:
        wait_until(lambda: daemon.folded().count(frame("light", SPLIT, 8)) > 500, "JavaScript frames")
        since = int(time.time()) + 1
        wait_until(lambda: time.time() > since + 1, "a new window")
        work(process.pid, 2)
        assert_split(daemon.folded(f"since=@{since}"), [18, 13, 13, 3, 8], is_strict=True)


@pytest.mark.long
@pytest.mark.parametrize("flags", [["--jitless"], ONLY_BASELINE, []],
                         ids=["interpreted", "baseline", "optimized"])
def test_lines_are_those_that_ran(record_running, node, flags):
    flags = [flag for flag in flags if run(node, flag, "-e", "0", status=None).returncode == 0]
    recording = record_running(node, *flags, SPLIT, ENDLESS, flags=["--lines"])
    assert_split(recording.folded, [21, 14, 15, 4, 9], share=0.9)


def test_functions_of_every_kind(record, node):
    path = FOLDER / "kinds.js"
    folded = record(*FAST, node, path, 1200).folded
    spin = frame("spin", path, 7)
    callers = [("Shape", 14), ("get area", 18), ("handlers.inferred", 24), ("größe_𠮷", 28),
               ("afterAwait", 32), ("inWorker", 67)]
    for name, line in callers:
        assert folded.count(frame(name, path, line), spin) > 10, (name, folded)
    assert folded.count(frame("crowded", "crowded.js", 13), spin) > 10
    assert folded.count(frame("matches", path, 37), "[RegExp]_[j]") > 5
    in_wasm = frame("counts", path, 49), "[WebAssembly]_[j]"
    assert folded.where(lambda stack: stack[-2:] == in_wasm).total > 5
    # A shared zlib keeps no frame pointers.
    deflating = folded.where(lambda stack: any(name.startswith("deflate") for name in stack))
    assert deflating.count(frame("compresses", path, 42)) > 0.9 * deflating.total > 5


def test_freed_and_moved_functions_never_get_a_wrong_name(record, node):
    path = FOLDER / "churn.js"
    folded = record(*FAST, node, "--expose-gc", "--stress-compaction", path, 1500).folded
    for own, other, line in ("even", "odds", 6), ("odds", "even", 10):
        called = folded.through(frame(f"call_{own}", path, line))
        assert called.count(frame(f"outer_{own}", f"{own}.js", 3), frame(f"inner_{own}", f"{own}.js", 2)) > 10
        assert not [name for name in called.frames if other in name and name.endswith("_[j]")]


@pytest.mark.parametrize("kind", [["--off-cpu"], *(pytest.param(each, marks=pytest.mark.long) for each in (
    ["--wall"], ["--heap"], ["-e", "page-faults"]))], ids=" ".join)
def test_other_kinds_have_javascript(as_root, record, kind):
    script = """const kept = [];
        function naps() {
            kept.push(Buffer.alloc(1 << 20, 1));
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
        }
        for (let i = 0; i < 80; i++) naps();
        process.reallyExit(0);"""
    folded = record(*kind, "--", "node", "-e", script).folded
    waiting = folded.where(lambda stack: any(re.search("AtomicsWait|Buffer|memset", name) for name in stack))
    assert waiting.share(frame("naps", "[eval]", 2)) > 0.5, waiting


@pytest.mark.long
def test_the_daemon_keeps_javascript(as_root, spawn, tmp_path):
    process = spawn("node", SPLIT, ENDLESS)
    with Daemon(tmp_path, "-p", process.pid) as daemon:
        chain = frame("outer", SPLIT, 18), frame("middle", SPLIT, 13), frame("heavy", SPLIT, 3)
        wait_until(lambda: daemon.folded("since=60s").count(*chain) > 5, "JavaScript in the history")


def test_a_perf_map_keeps_its_names_and_no_frame_is_doubled(as_root, record):
    script = SPLIT.read_text() + "require('fs').rmSync(`/tmp/perf-${process.pid}.map`);"
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    folded = record(*FAST, "node", *flags, "-e", script, 0, 600).folded
    through = folded.where(lambda stack: any("middle" in name for name in stack))
    assert through.total > 300
    for stack in through.stacks:
        middles = [name for name in stack if "middle" in name]
        assert len(middles) == 1 and re.match(r"\w+:[~^+*]?'?middle ", middles[0]), stack


def test_without_bpf_native_stacks_stay_whole(record):
    recording = record("--capture", "perf", "node", SPLIT, 400)
    assert "note in" in recording.stderr and recording.complete > 0.95
    assert {name for name in recording.folded.frames if name.endswith("_[j]")} == {"[unknown]_[j]"}


@pytest.mark.long
def test_a_runaway_stack_is_cut_and_says_so(as_root, record_running):
    script = "(function down(n) { if (n) return down(n - 1) + 1; for (;;); })(2000)"
    recording = record_running("node", "-e", script)
    assert "more than 768 JavaScript frames" in recording.stderr
    assert recording.folded.share("[truncated]", *[frame("down", "[eval]", 1)] * 700) > 0.5


@pytest.mark.long
def test_a_container_is_named(as_root, record):
    folded = record(*FAST, "unshare", "--pid", "--mount", "--fork", "node", SPLIT, 700).folded
    assert folded.count(frame("middle", SPLIT, 13), frame("heavy", SPLIT, 3)) > 200


def assert_whole_and_named(recording):
    """Of the samples that came once the process had been noticed."""
    unnoticed = re.search(r"\(([\d,]+)\): JavaScript functions are missing from samples", recording.stderr)
    total = recording.folded.total - (int(unnoticed[1].replace(",", "")) if unnoticed else 0)
    whole = recording.folded.where(is_rooted).total
    print(f"{whole} of {total} stacks are whole and named, of {recording.folded.total} in all")
    assert whole > 0.95 * total > 0.7 * recording.folded.total, recording


@pytest.mark.long
@pytest.mark.parametrize("node", ["system", 24], indirect=True)
def test_express_under_load(record, spawn, node):
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    server = spawn(*WITH_PACKAGES, node, FOLDER / "web.cjs", port)
    url = f"http://127.0.0.1:{port}/?a=1"
    wait_until(lambda: run("curl", "-sf", "--noproxy", "*", url, status=None).returncode == 0, "an answer")
    recording = record("-p", server.pid, "--", "wrk", "-t1", "-c8", "-d4s", url)
    assert_whole_and_named(recording)
    innermost = collections.Counter()
    for stack, count in recording.folded.stacks.items():
        innermost[next((name for name in reversed(stack) if name.endswith(")_[j]")), None)] += count
    del innermost[None]
    slow = frame("slowChecksum", FOLDER / "web.cjs", 5)
    assert innermost.most_common(1)[0][0] == slow
    routed = recording.folded.where(lambda stack: any(name.startswith("dispatch (") for name in stack))
    assert routed.count(frame("index", FOLDER / "web.cjs", 11), slow) > 0.95 * recording.folded.count(slow)


@pytest.mark.long
@pytest.mark.parametrize("node", ["system", 24], indirect=True)
def test_the_typescript_compiler(record, node):
    recording = record(*WITH_PACKAGES, node, FOLDER / "compile.cjs", 4000)
    assert_whole_and_named(recording)
    pattern = re.compile(r"(\w+) \((/.*/typescript\.js):(\d+)\)_\[j]")
    places = list(filter(None, map(pattern.fullmatch, recording.folded.frames)))
    lines = Path(places[0][2]).read_text().split("\n")
    assert len(places) > 200
    # V8 names an anonymous function after a variable, which may be on any earlier line.
    assert not [place[0] for place in places
                if not re.search(rf"{place[1]}|function \(", lines[int(place[3]) - 1])]
