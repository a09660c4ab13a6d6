"""CPython's functions among native frames. Debian's build is stripped, and the others are conda-forge's."""
import collections
import re
import socket
import subprocess
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.folded import Folded
from support.paths import SMOLDER
from support.programs import run, wait_until
from support.python import (CHAINS, CONDA_VERSIONS, DEBIAN, PYTHON, SHAPES, find_python, frame, line_of,
                            python_part, split_of)
from support.recording import ENDLESS, OUTPUTS, RATE, Recording

pytestmark = pytest.mark.usefixtures("as_root")

LOOP = "_PyEval_EvalFrameDefault"
VERSIONS = ["3.11", *(pytest.param(version, marks=pytest.mark.long) for version in CONDA_VERSIONS)]


def assert_split(folded, callers, record_property=lambda *_: None):
    share, heavy = split_of(folded, callers)
    record_property("chain", share)
    record_property("heavy", heavy)
    assert share >= 0.98, folded
    assert heavy == pytest.approx(0.75, abs=0.02), folded


def names_of(stack):
    return [name.split(" (")[0] for name in python_part(stack)]


@pytest.mark.parametrize("shape", [
    shape if shape in ["plain", "released", "forked"] else pytest.param(shape, marks=pytest.mark.long)
    for shape in CHAINS])
@pytest.mark.parametrize("version", VERSIONS)
def test_chain_and_split(record, version, shape, record_property):
    folded = record("-F", 999, find_python(version), "-IS", SHAPES, shape, 400).folded
    if shape == "released":
        # The main thread only takes the GIL, as often as the wall clock says.
        folded = folded.where(lambda stack: frame("released") not in stack)
    is_qualified = version not in ["3.8", "3.9", "3.10"]
    assert_split(folded, [name if is_qualified else name.split(".")[-1] for name in CHAINS[shape]],
                 record_property)
    work = folded.through(frame("heavy"))
    assert not work.count(LOOP)
    if shape == "through_c":
        sort, = (name for name in work.frames if name.endswith("qsort_r"))
        assert work.share(frame("through_c"), "ffi_call", sort, frame("run")) == 1
    elif shape == "released":
        assert work.share("start_thread", frame("squeeze"), "deflate") > 0.5
    else:
        # No C of the interpreter is left between two functions.
        assert all(python_part(part) == list(part) for stack in work.stacks
                   for part in [stack[stack.index(frame("<module>")):stack.index(frame("heavy"))]])


@pytest.mark.parametrize("version", VERSIONS)
def test_lines_are_those_that_were_running(record, version):
    folded = record("--lines", find_python(version), "-IS", SHAPES, "plain", 240).folded
    callers = [frame("<module>", line_of("globals()[")), frame("plain", line_of("def plain") + 1),
               frame("run", line_of("    heavy()")), frame("heavy", line_of("burn(0.03)"))]
    work = folded.through(*callers)
    assert work.total > 0.6 * folded.under("working").total, folded
    assert work.share(frame("spin", line_of("total += number"))) > 0.25
    lines = {int(name.split(":")[-1][:-5]) for name in work.frames if name.startswith("spin (")}
    assert lines <= set(range(line_of("def spin"), line_of("total += number") + 1))


@pytest.mark.parametrize("version", VERSIONS)
def test_freed_functions_never_lend_their_names(record, version):
    folded = record("-F", 1999, find_python(version), "-IS", SHAPES, "redefine", 400).folded
    work = folded.where(lambda stack: any(name.startswith("inner") for name in stack))
    assert len(work.stacks) > 100
    for stack in work.stacks:
        number = re.search(r"\d+", python_part(stack)[-1])[0]
        assert python_part(stack)[2:] == [f"<module> (file{number}:1)_[j]",
                                          f"outer{number} (file{number}:2)_[j]",
                                          f"inner{number} (file{number}:1)_[j]"]
    # A name that outlived its function would gather the samples of later ones.
    rounds = collections.Counter()
    for stack, count in work.stacks.items():
        rounds[python_part(stack)[-1]] += count
    assert len(rounds) > 0.5 * work.total
    assert "[unknown Python function]_[j]" not in folded.frames


def test_a_script_that_is_gone_at_once_is_named(record):
    script = "import time\ndef brief():\n    while time.process_time() < 0.2: pass\ntime.sleep(0.1)\nbrief()"
    assert record(DEBIAN, "-IS", "-c", script).folded.share("brief (<string>:2)_[j]") > 0.8


@pytest.mark.long
def test_deep_recursion_is_whole(record):
    assert_split(record("-F", 999, DEBIAN, "-IS", SHAPES, "deep", 400).folded,
                 ["<module>", "deep", *["descend"] * 901])


@pytest.mark.long
def test_deeper_recursion_is_cut_and_says_so(record):
    recording = record(DEBIAN, "-IS", SHAPES, "too_deep", 120)
    work = recording.folded.through(frame("heavy"))
    assert {stack[1:3] for stack in work.stacks} == {("[truncated]", frame("descend"))}
    assert "more Python frames than a sample has room for" in recording.stderr


@pytest.mark.long
def test_deep_recursion_is_whole_where_each_call_takes_c_stack(record):
    folded = record(find_python("3.9"), "-IS", SHAPES, "deep", 200).folded
    chain = ["<module>", "deep", *["descend"] * 901, "run", "heavy"]
    assert {tuple(names_of(stack)[:len(chain)]) for stack in folded.through(frame("heavy")).stacks} == {
        tuple(chain)}


@pytest.mark.parametrize("kind, function, least", [
    (["--off-cpu"], "doze", 290_000), (["--wall"], "doze", 290_000), (["--heap"], "hoard", 80 << 20),
    (["-e", "syscalls:sys_enter_getppid"], "knock", 2700),
], ids=["off-cpu", "wall", "heap", "event"])
def test_other_kinds_have_them(smolder, kind, function, least):
    result = smolder("record", *kind, "--format", "folded", "-o", "-", DEBIAN, "-IS", SHAPES, "kinds", 0)
    assert Folded.parse(result.stdout).count(frame("<module>"), frame("kinds"), frame(function)) > least


def test_the_daemon_names_one_in_a_container(tmp_path, spawn):
    """Its pids are its own, and its interpreter's file has another name and is not in our mounts."""
    script = f'mount -t tmpfs box /mnt; cp {DEBIAN} /mnt/app; PYTHONHOME=/usr exec /mnt/app -S "$@"'
    box = spawn("unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec", script,
                "sh", "-", "plain", ENDLESS, stdin=SHAPES.open())
    with Daemon(tmp_path / "state", "-p", box.pid, "-F", RATE) as daemon:
        chain = [frame(name, file="<stdin>") for name in ["<module>", "plain", "run", "heavy", "spin"]]
        wait_until(lambda: daemon.folded().count("_start", *chain) > 50, "Python frames")


def test_without_bpf_native_stacks_are_whole(record):
    recording = record("--capture", "perf", DEBIAN, "-IS", SHAPES, "plain", 200)
    assert recording.folded.under("working").share("_start", "Py_BytesMain", LOOP) > 0.95
    assert "Python functions" in recording.stderr
    assert "-X perf" not in recording.stderr


def test_without_privilege_the_report_says_what_to_do(unprivileged, tmp_path):
    result = run(*unprivileged, SMOLDER, "record", "-F", RATE, *OUTPUTS, DEBIAN, "-IS", SHAPES, "plain", 200,
                 cwd=tmp_path)
    assert Recording(tmp_path).folded.under("working").share("_start", LOOP) > 0.95
    assert "Python functions" in result.stderr and "sudo" in result.stderr


def altered_python(folder, old, new):
    """The command for a copy of Debian's, with other bytes in one place and no debug file to be found."""
    content = Path(DEBIAN).read_bytes()
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", DEBIAN).stdout)[1])
    assert not old or content.count(old) == 1
    (folder / "app").write_bytes(content.replace(build_id, build_id[::-1]).replace(old, new))
    (folder / "app").chmod(0o755)
    return ["env", "PYTHONHOME=/usr", folder / "app", "-S"]


def test_nameless_c_of_the_interpreter_counts_for_its_function(record, tmp_path):
    recording = record("-F", 999, *altered_python(tmp_path, b"", b""), SHAPES, "plain", 400)
    assert_split(recording.folded, CHAINS["plain"])
    assert not any(name.startswith("app+") for name in recording.folded.through(frame("run")).frames)


def test_an_unknown_version_is_refused(record, tmp_path):
    symbols = run("readelf", "-W", "--dyn-syms", "--segments", DEBIAN).stdout
    address = int(re.search(r"(\w+) +8 OBJECT .* Py_Version\n", symbols)[1], 16)
    offset = address - int(re.search(r"LOAD +0x0+ (\w+)", symbols)[1], 16)
    old = Path(DEBIAN).read_bytes()[offset:offset + 64]
    assert old[2] == 11
    recording = record(*altered_python(tmp_path, old, old[:2] + b"\x63" + old[3:]), SHAPES, "plain", 200)
    assert recording.folded.under("working").share("_start", LOOP) > 0.95
    assert "does not know this version" in recording.stderr
    assert not re.search(r"nameless in app.*\n.*debug package", recording.stderr)


@pytest.mark.long
def test_embedded_in_gdb(record):
    script = f"import runpy, sys; sys.argv = ['', 'plain', '400']; runpy.run_path('{SHAPES}')"
    work = record("gdb", "-nx", "-batch", "-ex", f"python {script}").folded.under("working")
    assert work.share("__libc_start_main", frame("<module>"), frame("plain"), frame("run")) >= 0.98


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.long
@pytest.mark.parametrize("server", [
    "gunicorn --bind 127.0.0.1:{port} --workers 2 web",
    "gunicorn --bind 127.0.0.1:{port} --threads 12 web",
    "uwsgi --plugin python3 --http11-socket 127.0.0.1:{port} --master --processes 2 --threads 2 --module web",
], ids=["gunicorn", "gunicorn-threads", "uwsgi"])
def test_flask_under_load(record, spawn, server, record_property):
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    master = spawn("env", f"PYTHONPATH={PYTHON}", "PYTHONDONTWRITEBYTECODE=1", "PATH=/usr/bin",
                   *server.format(port=port).split(), stderr=subprocess.DEVNULL)
    wait_until(lambda: accepts(port), "the server")
    url = f"http://127.0.0.1:{port}/"
    wait_until(lambda: run("curl", "-sf", "--noproxy", "*", url, status=None).returncode == 0, "an answer")
    recording = record("-p", master.pid, "--", "wrk", "-t1", "-c8", "-d4s", url)
    whole = recording.folded.where(lambda stack: python_part(stack) and not any(
        name.startswith(("[truncated]", "[unknown")) for name in stack))
    innermost = collections.Counter()
    for stack, count in whole.stacks.items():
        innermost[names_of(stack)[-1]] += count
    record_property("whole", whole.total / recording.folded.total)
    assert innermost.most_common(1)[0][0] == "slow_checksum"
    assert all("Flask.wsgi_app" in names_of(stack) for stack in whole.stacks if "index" in names_of(stack))
    # uWSGI does its own networking, with no Python on the stack.
    in_server = recording.folded.where(
        lambda stack: "uwsgi" in server and "[truncated]" not in stack and LOOP not in stack
        and not python_part(stack))
    assert whole.total + in_server.total >= 0.95 * recording.folded.total, recording
