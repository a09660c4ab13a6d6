"""Ruby's methods among native frames, from Debian's stripped build and from conda-forge's."""
import re
import shutil
import socket
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.paths import SMOLDER
from support.programs import run, wait_until
from support.recording import ENDLESS, OUTPUTS, RATE, Recording
from support.ruby import (CHAINS, DEBIAN, MAIN, RUBY, VERSIONS, YJIT, find_ruby, frame, holds, in_c, line_of,
                          shape_command, split_of, work)

pytestmark = pytest.mark.usefixtures("as_root")

UNKNOWN = "[unknown Ruby function]_[j]"
MODES = {"interpreted": [], "yjit": YJIT, "zjit": ["--zjit"]}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


EACH_VERSION = [DEBIAN, *map(long, VERSIONS[1:])]

# conda-forge's 3.2 has no YJIT.
EACH_BUILD = [(DEBIAN, "interpreted"), (DEBIAN, "yjit"), long("3.2", "interpreted"), long("4.0", "zjit"),
              *(long(version, mode) for version in VERSIONS[2:] for mode in ["interpreted", "yjit"])]


@pytest.fixture(autouse=True)
def workload_at_hand(tmp_path):
    shutil.copy(RUBY / "shapes.rb", tmp_path)


def noted(recording, words):
    return sum(note["count"] for note in recording.quality["notes"] if words in note["cause"])


def assert_chain(recording, chain, at_least=0.98):
    """How many samples come before a process is noticed depends on the machine's load."""
    share, heavy = split_of(recording.folded, chain)
    early = noted(recording, "before it was noticed") / recording.folded.under("working").total
    assert early < 0.5 and share + early >= at_least, recording
    return share, heavy


def library_of(version):
    return Path(run(find_ruby(version), "-e", 'print File.read("/proc/self/maps")[/\\S*libruby\\S*/]').stdout)


@pytest.mark.parametrize("version, mode", EACH_BUILD)
def test_a_known_chain_and_split(record, version, mode, record_property):
    recording = record("-F", 4999, "--", *shape_command(version, "blocks", 800, *MODES[mode]))
    share, heavy = assert_chain(recording, CHAINS["blocks"])
    record_property("chain", share)
    record_property("heavy", heavy)
    assert heavy == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("version, mode", [(DEBIAN, "interpreted"), long("4.0", "yjit")])
@pytest.mark.parametrize("shape", ["rescued", "threads", "fibers", "forks", "extension"])
def test_every_kind_of_call(record, version, mode, shape):
    recording = record("-F", 1999, "--", *shape_command(version, shape, 400, *MODES[mode]))
    assert_chain(recording, CHAINS[shape], at_least=0.95)


@pytest.mark.parametrize("version", EACH_VERSION)
def test_lines_are_those_that_were_running(record, version):
    folded = record("--lines", "-F", 999, "--", *shape_command(version, "plain", 400)).folded
    calls = [("<main>", "public_send"), ("Shapes#work", "Split.run("), ("Split.run", "  heavy(rounds)"),
             ("Split.heavy", "burn(3"), ("Split.burn", "total * 31")]
    assert folded.under("working").share(*(frame(*call) for call in calls)) > 0.5, folded


@pytest.mark.parametrize("version", [DEBIAN, long("4.0")])
def test_every_line_of_a_long_method(record, tmp_path, version):
    """Beyond its first instructions, the table of lines has another form."""
    lines, call = range(2, 400), re.compile(r"#long \(long.rb:(\d+)\)_\[j\];Object#called_from_(\d+)")
    (tmp_path / "long.rb").write_text("\n".join([
        "def long", *(f"  called_from_{line}" for line in lines), "end",
        *(f"def called_from_{line}; n = 5000; n -= 1 while n > 0; end" for line in lines),
        "10.times { long }"]))
    folded = record("--lines", "-F", 1999, "--", find_ruby(version), "--disable-gems", "long.rb").folded
    calls = {pair for stack in folded.stacks for pair in call.findall(";".join(stack))}
    assert len(calls) > 50 and all(shown == real for shown, real in calls), calls


@pytest.mark.parametrize("version, mode", [(DEBIAN, "interpreted"), long("3.2", "interpreted"),
                                           long("3.4", "interpreted"), long("4.0", "yjit")])
def test_freed_code_gets_no_wrong_names(record, version, mode):
    recording = record("-F", 1999, "--", *shape_command(version, "churn", 900, *MODES[mode]))
    churn, burn = frame("Shapes#churn"), frame("Split.burn", "def self.burn")
    burning = recording.folded.through(churn, burn)
    named = 0
    for stack, count in burning.stacks.items():
        turn, call, *inner = stack[stack.index(churn) + 1:stack.index(burn)]
        assert call in (in_c("Kernel#eval"), UNKNOWN), stack
        patterns = [r"<(main|compiled)> \(round_\d+\.rb:\d\)", r"(Round\d+\.)?outer_\d+ \(round_\d+\.rb:2\)",
                    r"(Round\d+#)?inner_\d+ \(round_\d+\.rb:3\)"]
        assert len(inner) == len(patterns), stack
        assert all(name == UNKNOWN or re.match(shape, name) for name, shape in zip(inner, patterns)), stack
        rounds = set(re.findall(r"(?:Round|_)(\d+)", " ".join(inner)))
        assert len(rounds) <= 1, stack
        # Its own name is lost too if the collector has just moved it.
        assert all(f"turn_{int(each) % 7} " in turn for each in rounds if "turn_" in turn), stack
        named += count * (inner[-1] != UNKNOWN)
    assert named and burning.count(UNKNOWN), recording


def test_a_stack_that_is_too_deep_says_so(record):
    recording = record("--", *shape_command(DEBIAN, "deep", 400))
    cut = recording.folded.through(frame("Shapes#work")).under("working")
    assert cut.under("working", "[truncated]", frame("Shapes#deep")).total == cut.total > 50
    assert noted(recording, "576 Ruby frames") >= cut.total


@pytest.mark.parametrize("kind, shape, method", [
    (["--off-cpu"], "naps", "Kernel#sleep"), (["--wall"], "naps", "Kernel#sleep"),
    (["--heap"], "allocates", "String#*"), (["-e", "page-faults"], "allocates", "String#*"),
])
def test_every_kind_has_ruby_methods(record, kind, shape, method):
    folded = record(*kind, "--", *shape_command(DEBIAN, shape, 0)).folded
    assert folded.share(*MAIN, frame(f"Shapes#{shape}"), in_c(method)) > 0.3, folded


def test_without_bpf_native_frames_are_whole(can_sample, tmp_path):
    run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh", SMOLDER,
        "record", "-F", 997, *OUTPUTS, "--", *shape_command(DEBIAN, "extension", 300, *YJIT), cwd=tmp_path)
    recording = Recording(tmp_path)
    working = recording.folded.under("working")
    assert working.share("_start", "ruby_run_node", "crossing_up", "rb_vm_exec") > 0.98, recording
    assert working.share(in_c("[Ruby JIT code]")) > 0.5
    assert noted(recording, "showing Ruby functions is turned off") >= 0.98 * working.total
    assert "debug package" not in recording.stderr


def test_an_unknown_version_keeps_its_native_frames(record, tmp_path):
    library = library_of(DEBIAN)
    address = int(re.search(r"(\w+) R ruby_api_version", run("nm", "-D", library).stdout)[1], 16)
    content = bytearray(library.read_bytes())
    assert struct.unpack_from("<2I", content, address) == (3, 1)
    struct.pack_into("<2I", content, address, 9, 9)
    # Its built-in bytecode has to agree.
    (tmp_path / "future.so").write_bytes(content.replace(*(struct.pack("<4s2I", b"YARB", *numbers)
                                                           for numbers in [(3, 1), (9, 9)])))
    recording = record("--", "env", f"LD_PRELOAD={tmp_path}/future.so", *shape_command(DEBIAN, "plain", 300))
    working = recording.folded.under("working")
    assert not [name for name in working.frames if name.endswith("_[j]")]
    assert working.share("_start", "ruby_run_node", "rb_vm_exec") > 0.98
    assert noted(recording, "does not know this version") >= working.total


@pytest.mark.long
@pytest.mark.parametrize("version", VERSIONS[2:])
def test_a_stripped_and_renamed_library_in_a_container(record, tmp_path, version):
    run("strip", "-o", tmp_path / "engine.so", library_of(version))
    recording = record("-F", 999, "--", "unshare", "--pid", "--fork", "--mount-proc", "env",
                       f"LD_PRELOAD={tmp_path}/engine.so", *shape_command(version, "blocks", 500, *YJIT))
    assert_chain(recording, CHAINS["blocks"], at_least=0.95)


@pytest.mark.long
def test_a_perf_map_adds_no_frame(record):
    recording = record("-F", 999, "--", "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                       '"$@"; rm /tmp/perf-2.map', "sh", *shape_command("3.4", "blocks", 500, "--yjit-perf"))
    assert_chain(recording, CHAINS["blocks"], at_least=0.95)
    assert not [name for name in recording.folded.through(*MAIN).frames if "[JIT]" in name]


def test_the_daemon_keeps_ruby_frames(tmp_path, spawn):
    ruby = spawn(*shape_command(DEBIAN, "plain", ENDLESS))
    chain = [*CHAINS["plain"], *work("heavy")]
    with Daemon(tmp_path / "state", "-p", ruby.pid, "-F", RATE) as daemon:
        wait_until(lambda: daemon.folded().where(lambda stack: holds(stack, chain)).total > 50, "Ruby frames")


@pytest.mark.long
@pytest.mark.parametrize("mode", ["interpreted", "yjit"])
def test_a_rack_application_under_puma(record, spawn, mode, record_property):
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    puma = spawn(find_ruby(DEBIAN), *MODES[mode], "/usr/bin/puma", "-e", "production", "-w", 2, "-t", "4:4",
                 "--preload", "-b", f"tcp://127.0.0.1:{port}", RUBY / "config.ru",
                 stdout=subprocess.PIPE, text=True)
    booted = (line for line in puma.stdout if "booted" in line)
    assert next(booted) and next(booted)
    recording = record("-p", puma.pid, "--", "wrk", "-t1", "-c8", "-d3s", f"http://127.0.0.1:{port}/?q=shoes")
    folded = recording.folded
    whole = folded.where(lambda stack: any(".rb:" in name for name in stack)
                         and not {UNKNOWN, "[truncated]"} & set(stack))
    record_property("whole", whole.total / folded.total)
    assert whole.total + noted(recording, "before it was noticed") >= 0.95 * folded.total, recording
    innermost = Counter()
    for stack, count in whole.stacks.items():
        innermost[[name for name in stack if name.endswith(")_[j]")][-1]] += count
    slow = f"Shop#slow_total ({RUBY}/config.ru:{line_of('def slow_total', 'config.ru')})_[j]"
    assert innermost.most_common(1)[0][0] == slow
    callers = {name.split(" (")[0] for name in whole.through(slow).frames}
    assert {"Puma::Server#process_client", "Rack::Runtime#call", "Rack::ETag#call", "Shop#call"} <= callers
