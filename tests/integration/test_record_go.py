"""Go programs are walked and named from their own function table, stripped or not."""
import json
import random
import re
import shutil
import socket
import urllib.request

import pytest

from support.daemon import Daemon
from support.folded import Folded
from support.go import DEBIAN, TOO_OLD, build_go, run_go
from support.programs import run, wait_until
from support.recording import ENDLESS, RATE, process_cpu_seconds

STRIPPED = "-ldflags=-s -w"
PIE = "-buildmode=pie"
EXTERNAL = "-ldflags=-s -w -linkmode=external"
LLD = f"{EXTERNAL} -extldflags=-fuse-ld=lld"
OTHER_VERSIONS = ["1.18", "1.20", "1.21", "1.23", "1.26"]
NEWEST = OTHER_VERSIONS[-1]
GOROUTINE = ("plain", "runtime.goexit", "main.main.func1", "main.repeat")
MAIN = ("mixed", "runtime.goexit", "runtime.main", "main.main")


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


VERSIONS = [DEBIAN, *map(long, OTHER_VERSIONS)]


def user_stacks(recording):
    """Without kernel frames, or marks of inlining, on which versions disagree."""
    folded = Folded({})
    for stack, count in recording.folded.stacks.items():
        names = tuple(name.removesuffix("_[i]") for name in stack if not name.endswith("_[k]"))
        folded.stacks[names] += count
    return folded


def assert_mostly_under(folded, *roots):
    assert folded.total >= 10 and folded.under(*roots).total > 0.9 * folded.total, folded


@pytest.mark.parametrize("version", VERSIONS)
def test_whole_stacks_in_a_stripped_program(record, version):
    program = build_go(version, "plain", STRIPPED)
    modes = "split split assembly clock system signals deep garbage".split()
    recording = record("-F", 999, program, 300, *modes)
    folded = user_stacks(recording)
    assert recording.complete > 0.98 and recording.quality["nameless"] < 0.02 * folded.total

    split = folded.through("main.split")
    heavy, light = (split.under(*GOROUTINE, "main.split", name, "main.inlined", "main.leaf").total
                    for name in ("main.heavy", "main.light"))
    print(f"{heavy} + {light} of {split.total} samples show the chain")
    assert heavy + light > 0.9 * split.total
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.08)
    assert "main.inlined_[i]" in recording.folded.frames

    hashing = folded.where(lambda stack: "sha256.block" in stack[-1])
    assert_mostly_under(hashing, *GOROUTINE, "main.assembly", "crypto/sha256.Sum256")
    assert_mostly_under(folded.through("time.now"), *GOROUTINE, "main.clock", "time.Now")
    assert_mostly_under(folded.through("runtime.Stack.func1"),
                        *GOROUTINE, "main.system", "runtime.Stack", "runtime.systemstack")
    assert_mostly_under(folded.through("main.descend", "main.leaf"),
                        *GOROUTINE, "main.deep", *["main.descend"] * 6)
    assert folded.under(*GOROUTINE, "main.signals", "syscall.Tgkill").count("runtime.sigtramp")
    assert folded.through("runtime.sigtramp").share("[truncated]") < 0.2
    marking = folded.through("runtime.gcBgMarkWorker.func2")
    assert_mostly_under(marking, "plain", "runtime.goexit")
    assert marking.share("runtime.gcBgMarkWorker", "runtime.systemstack") > 0.9


LINKINGS = [(DEBIAN, [STRIPPED]), long(DEBIAN, []), long(DEBIAN, [STRIPPED, PIE]), long(DEBIAN, [EXTERNAL]),
            long(DEBIAN, [EXTERNAL, PIE]), long(DEBIAN, [LLD, PIE]), long(NEWEST, [LLD, PIE]),
            *(long(version, [STRIPPED]) for version in OTHER_VERSIONS)]


def find_leaf(smolder, program):
    text = re.search(r"\.text +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-SW", program).stdout)
    start, size = (int(number, 16) for number in text.groups())
    addresses = range(start + -start % 32, start + size, 32)
    names = smolder("addr2line", "-fe", program, input="".join(f"{at:x}\n" for at in addresses)).stdout
    return addresses[names.splitlines()[::2].index("main.leaf")], addresses


@pytest.mark.parametrize("version, flags", LINKINGS)
def test_addr2line_agrees_with_the_runtime(smolder, version, flags):
    program = build_go(version, "plain", *flags)
    leaf = find_leaf(smolder, program)[0]
    expected = [line.split(" ", 1) for line in run(program, 0, "callers").stdout.splitlines()]
    found = []
    while len(found) < len(expected):
        address = leaf + int(expected[len(found)][0])
        lines = smolder("addr2line", "-ife", program, f"{address:x}").stdout.splitlines()
        assert found or lines[::2] == ["main.innermost", "main.between", "main.callers"]
        found += [f"{name} {place}" for name, place in zip(lines[::2], lines[1::2])]
    assert found == [frame for _, frame in expected]


@pytest.mark.long
@pytest.mark.parametrize("version", [DEBIAN, *OTHER_VERSIONS])
def test_addr2line_agrees_with_gos_own(smolder, version):
    program = build_go(version, "plain", STRIPPED)
    questions = "".join(f"{at + 4:x}\n" for at in find_leaf(smolder, program)[1])
    theirs = run_go(version, "tool", "addr2line", program, input=questions).stdout.splitlines()
    blocks = re.split(r"^0x\w+\n", smolder("addr2line", "-aife", program, input=questions).stdout, flags=re.M)
    # Go's gives the outermost function and the innermost line. The linker's markers get a negative line.
    pairs = [((lines[-2], lines[1]), (name, place))
             for lines, name, place in zip(map(str.splitlines, blocks[1:]), theirs[::2], theirs[1::2])
             if name != "?" and ":-" not in place]
    assert len(pairs) > 10000 and [pair for pair in pairs if pair[0] != pair[1]] == []


def assert_callbacks(folded, *c_frames):
    called_back = folded.through("runtime.cgocallback", "main.calledBack", "main.leaf")
    from_go = called_back.under(*MAIN, "main.callback", "main._Cfunc_c_call_back", "runtime.cgocall")
    from_thread = called_back.under("mixed", "runtime.goexit", "[C code]")
    assert from_go.total + from_thread.total > 0.95 * called_back.total
    for part in from_go, from_thread:
        assert part.total > called_back.total / 4 and part.share(*c_frames, "calledBack", "crosscall2") > 0.9


@pytest.mark.long
@pytest.mark.parametrize("version", [DEBIAN, *OTHER_VERSIONS])
def test_c_that_keeps_frame_pointers_has_exact_callers(record, version):
    recording = record(build_go(version, "mixed", "-tags=framepointers"), 600, "twins", "callback", "thread")
    folded = user_stacks(recording)
    in_c = folded.through("c_spin")
    assert_mostly_under(in_c, *MAIN, "main.twins")
    assert in_c.share("main.heavyTwin", "runtime.asmcgocall") == pytest.approx(0.75, abs=0.1)
    assert_callbacks(folded, "c_call_back")


@pytest.mark.long
@pytest.mark.parametrize("version", [DEBIAN, *OTHER_VERSIONS])
def test_a_callback_that_calls_c_again(record, version):
    folded = user_stacks(record(build_go(version, "mixed", "-tags=framepointers"), 400, "nested"))
    in_c = folded.through("c_spin")
    assert_mostly_under(in_c, *MAIN, "main.nested")
    assert in_c.share("c_call_back", "calledBack", "crosscall2", "main.calledBack", "main.light") > 0.9


@pytest.mark.parametrize("version", VERSIONS)
def test_c_without_frame_pointers_gets_no_wrong_caller(record, version):
    recording = record(build_go(version, "mixed"), 400, "twins", "callback", "thread", *["split"] * 6)
    folded = user_stacks(recording)
    assert_callbacks(folded, "[C code]")
    heavy = folded.through("c_heavy")
    assert heavy.under(*MAIN, "main.split", "main.heavy").total > heavy.total / 2
    assert folded.count("main.heavy", "c_light") == folded.count("main.light", "c_heavy") == 0
    counting = folded.through("c_spin", "c_count")
    assert counting.total - counting.count("c_heavy") - counting.count("c_light") > 50
    assert counting.count("main.heavyTwin") == counting.count("main.lightTwin") == 0
    assert "-fno-omit-frame-pointer" in recording.stderr


@pytest.mark.long
def test_a_stripped_cgo_program_has_its_split(record):
    folded = user_stacks(record(build_go(DEBIAN, "mixed", STRIPPED, PIE), 10000, "split", timeout=500))
    in_c = folded.through("runtime.asmcgocall")
    assert_mostly_under(in_c, *MAIN, "main.split")
    assert in_c.share("main.heavy") == pytest.approx(0.75, abs=0.05)


@pytest.mark.long
def test_an_older_go_keeps_its_symbols_and_says_so(record):
    recording = record(build_go(TOO_OLD, "plain"), 500, "split")
    assert recording.folded.share("main.repeat", "main.split", "main.leaf") > 0.7
    assert "Go 1.18 or later" in recording.stderr


@pytest.mark.long
@pytest.mark.parametrize("name, mode", [("plain", "garbage"), ("mixed", "split"), ("mixed", "thread")])
def test_a_program_that_is_killed(spawn, start_recording, name, mode):
    program = spawn(build_go(DEBIAN, name, STRIPPED), ENDLESS, mode)
    recorder = start_recording("-p", program.pid)
    started = process_cpu_seconds(program.pid)
    wait_until(lambda: process_cpu_seconds(program.pid) > started + 1, "samples")
    program.kill()
    folded = recorder.finish().folded
    assert folded.total > 300 and folded.count("runtime.goexit") > folded.total / 4


@pytest.mark.long
def test_the_daemon(spawn, tmp_path, can_sample):
    program = spawn(build_go(DEBIAN, "plain", STRIPPED), ENDLESS, "split")
    with Daemon(tmp_path / "state", "-p", program.pid, "-F", RATE) as daemon:
        daemon.wait_for_samples(500)
        split = daemon.folded("since=10m").through("main.split")
    assert_mostly_under(split, *GOROUTINE)
    assert split.share("main.heavy", "main.inlined_[i]", "main.leaf") == pytest.approx(0.75, abs=0.08)


def damaged_copy(tmp_path, damage):
    program = tmp_path / "plain"
    shutil.copy(build_go(DEBIAN, "plain", STRIPPED), program)
    table = re.search(r"\.gopclntab +PROGBITS +\w+ (\w+) (\w+)", run("readelf", "-SW", program).stdout)
    content = bytearray(program.read_bytes())
    damage(content, *(int(number, 16) for number in table.groups()))
    program.write_bytes(content)
    return program


def test_a_table_of_unknown_format_gives_no_names(smolder, tmp_path):
    def change_magic(content, start, size):
        content[start] = 0xf2
    leaf = find_leaf(smolder, build_go(DEBIAN, "plain", STRIPPED))[0]
    program = damaged_copy(tmp_path, change_magic)
    assert smolder("addr2line", "-fe", program, f"{leaf:x}").stdout == "??\n??:0\n"


def test_a_damaged_table_still_answers_every_question(smolder, tmp_path):
    def scramble(content, start, size):
        generator = random.Random(1)
        for _ in range(size // 50):
            content[start + generator.randrange(72, size)] = generator.randrange(256)
    questions = "".join(f"{at:x}\n" for at in range(0x401000, 0x480000, 128))
    answers = smolder("addr2line", "-e", damaged_copy(tmp_path, scramble), input=questions.encode())
    assert answers.stdout.count(b"\n") == questions.count("\n")


@pytest.mark.long
def test_debians_prometheus(spawn, start_recording, tmp_path):
    program = shutil.which("prometheus")
    assert ".symtab" not in run("readelf", "-SW", program).stdout
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    job = {"job_name": "self", "scrape_interval": "100ms", "static_configs": [{"targets": [address]}]}
    (tmp_path / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
    server = spawn(program, "--config.file=config.yml", "--storage.tsdb.path=data",
                   f"--web.listen-address={address}")

    def is_ready():
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"http://{address}/-/ready")
        except OSError:
            return False

    wait_until(is_ready, "Prometheus")
    recorder = start_recording("-p", server.pid, "-d", 6)
    loads = [spawn("wrk", "-t1", "-c2", "-d6", f"http://{address}/{path}")
             for path in ("metrics", "api/v1/query?query=sum(rate(%7Bjob=%22self%22%7D[1m]))")]
    recording = recorder.finish()
    assert [load.wait() for load in loads] == [0, 0]
    good = recording.folded.where(
        lambda stack: not any(name in ("[truncated]", "[unknown]") or "+0x" in name for name in stack))
    print(f"{good.total} of {recording.folded.total} stacks are complete and named")
    assert good.total > 0.9 * recording.folded.total > 100
    assert good.count("runtime.goexit", "net/http.(*conn).serve") > good.total / 10
