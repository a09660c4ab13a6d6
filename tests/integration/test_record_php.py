"""PHP's functions among native frames: Debian's stripped build, and in the long tests conda-forge's."""
import re
import shutil
import signal
import socket
import urllib.request
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.folded import Folded
from support.paths import SMOLDER
from support.php import (DEBIAN, FPM, PHP, contained, fetch_dokuwiki, frame, line_of, php_command, php_flags,
                         php_part, work_frames)
from support.programs import run, wait_until
from support.recording import ENDLESS, OUTPUTS, RATE, Recording, cpu_seconds, work

pytestmark = pytest.mark.usefixtures("as_root")

MAIN = frame("{main}")


def with_long(first, *others):
    return [first, *(pytest.param(*build, marks=pytest.mark.long) for build in others)]


BUILDS = with_long((DEBIAN, "tracing"), (DEBIAN, "plain"), (DEBIAN, "opcache"), ("8.1", "plain"),
                   ("8.1", "tracing"), ("8.5", "plain"), ("8.5", "function"))
VERSIONS = with_long((DEBIAN, "plain"), ("8.1", "function"), (DEBIAN, "tracing"), ("8.5", "tracing"))

FPM_CONFIG = """
[global]
error_log = fpm.log
[pool]
listen = fpm.socket
pm = static
pm.max_children = 2
pm.max_requests = 50
"""

NGINX_CONFIG = """
    daemon off;
    master_process off;
    pid nginx.pid;
    events {{}}
    http {{
        access_log off;
        client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
        uwsgi_temp_path temp; scgi_temp_path temp;
        server {{
            listen 127.0.0.1:{port};
            location / {{
                include /etc/nginx/fastcgi_params;
                fastcgi_param SCRIPT_FILENAME {script};
                fastcgi_param WIKI "{wiki}";
                fastcgi_param SETTINGS {folder};
                fastcgi_pass unix:fpm.socket;
            }}
        }}
    }}
"""


def noted(recording, words):
    return sum(note["count"] for note in recording.quality["notes"] if words in note["cause"])


def record_shape(record, shape, *build, milliseconds=300, flags=()):
    return record("-F", 1999, *flags, "--", *php_command(shape, milliseconds, *build))


def count_of(folded, callers, branch, folder=PHP):
    return php_part(folded).under(*callers, *work_frames(branch, folder)).total


def share_of(folded, *callers):
    """Of the samples in burn(), those that have just these callers."""
    burning = folded.count(frame(r"Demo\Work::burn"))
    assert burning > 0.4 * folded.total, folded
    whole = folded.where(lambda stack: "[truncated]" not in stack)
    return sum(count_of(whole, [MAIN, *callers], branch) for branch in ("heavy", "light")) / burning


@pytest.mark.parametrize("version, mode", BUILDS)
def test_a_known_chain_and_split(start_recording, spawn, version, mode, record_property):
    pid = spawn(*php_command("plain", ENDLESS, version, mode)).pid
    wait_until(lambda: cpu_seconds(pid) > 0.1, "the script to start")
    recorder = start_recording("-F", 3989, "-p", pid)
    work(pid, 1.6)
    recorder.send_signal(signal.SIGINT)
    recording = recorder.finish()
    early = noted(recording, "before it was noticed")
    rooted = recording.folded.where(lambda stack: stack[1] == "_start")
    heavy, light = (count_of(rooted, [MAIN, frame("plain")], branch) for branch in ("heavy", "light"))
    record_property("chain", (heavy + light) / (recording.folded.total - early))
    record_property("heavy", heavy / (heavy + light))
    assert early < 0.1 * recording.folded.total
    assert heavy + light >= 0.98 * (recording.folded.total - early), recording
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.02)
    assert not {"execute_ex", "zend_execute", "[PHP JIT]_[j]"} & rooted.through(MAIN).frames


@pytest.mark.parametrize("version, mode", VERSIONS)
@pytest.mark.parametrize("shape, callers", [
    ("through_c", ["preg_replace_callback_[j]", "replace", "usort_[j]", "compare"]),
    ("generators", ["outer_relay", "relay", "producer"]),
    ("fibers", ["Fiber::resume_[j]", "in_fiber"]),
    ("magic", ["Magic::__call", "Magic::__get", "Mortal::__destruct"]),
    ("deep", ["descend"] * 501),
])
def test_every_kind_of_call(record, version, mode, shape, callers):
    frames = {name: name if name.endswith("_[j]") else frame(name) for name in set(callers)}
    folded = record_shape(record, shape, version, mode).folded
    assert share_of(folded, frame(shape), *map(frames.get, callers)) > 0.98, folded


@pytest.mark.parametrize("version, mode", VERSIONS)
def test_closures_and_anonymous_classes(record, version, mode):
    line = line_of("$closure = ")
    name = f"{{closure:closures():{line}}}" if version == "8.5" else "{closure}"
    chain = [frame("closures"), f"{name} ({PHP}/shapes.php:{line})_[j]", frame("class@anonymous::method")]
    assert share_of(record_shape(record, "closures", version, mode).folded, *chain) > 0.98


@pytest.mark.parametrize("version, mode", VERSIONS)
def test_compiled_patterns_hang_under_their_callers(record, version, mode):
    folded = record_shape(record, "patterns", version, mode).folded
    chain = ["_start", MAIN, frame("patterns"), "php_pcre_match_impl", "[PCRE JIT]_[j]"]
    assert folded.count(*chain) > 0.4 * folded.total, folded
    assert folded.share("[truncated]") < 0.03


@pytest.mark.parametrize("version, mode", VERSIONS)
def test_calls_and_exceptions_in_quick_succession(record, version, mode):
    recording = record_shape(record, "busy_calls", version, mode)
    tiny, fail = frame("tiny"), frame("fail")
    possible = {(), (tiny,), ("array_map_[j]",), ("array_map_[j]", tiny), (fail,),
                (fail, "Exception::__construct_[j]")}
    part = php_part(recording.folded).through(frame("busy_calls"))
    assert {stack[2:] for stack in part.stacks} <= possible
    assert part.under(MAIN).total == part.total > 0.5 * recording.folded.total
    assert noted(recording, "between two states") < 0.02 * part.total


def test_a_stack_that_is_too_deep_says_so(record):
    recording = record_shape(record, "too_deep")
    cut = recording.folded.through(frame("work"))
    assert cut.where(lambda stack: stack[1:3] == ("[truncated]", frame("descend"))).total == cut.total > 100
    assert noted(recording, "more PHP frames") >= cut.total


def test_lines(record):
    def at(name, words, file):
        return f"{name} ({PHP / file}:{line_of(words, file)})_[j]"

    folded = record_shape(record, "plain", flags=["--lines"]).folded
    assert folded.share(at("{main}", "$argv[1]()", "shapes.php"), at(r"Demo\run", "->heavy", "split.php"),
                        at(r"Demo\Work::burn", "the hot line", "split.php")) > 0.5, folded


@pytest.mark.parametrize("version, mode", VERSIONS)
def test_freed_code_gets_no_wrong_names(record, version, mode):
    folded = record_shape(record, "churn", version, mode).folded
    for caller, own, other in (("odd", "::aaa ", "::bbb "), ("even", "::bbb ", "::aaa ")):
        burning = folded.through(frame(caller), frame(r"Demo\Work::burn"))
        assert burning.total > 50 and all(own in ";".join(stack) for stack in burning.stacks)
        assert not [name for name in folded.through(frame(caller)).frames if other in name and ":1)" in name]


def test_a_short_script_in_a_container(record):
    folder = Path("/srv")
    folded = record("-F", 1999, "--", *contained(php_command("plain", 150, folder=folder))).folded
    assert count_of(folded, [frame("{main}", folder), frame("plain", folder)], "heavy", folder) > 50, folded


@pytest.mark.parametrize("kind, shape, callee", [
    (["--off-cpu"], "naps", "usleep"), pytest.param(["--wall"], "naps", "usleep", marks=pytest.mark.long),
    (["--heap", "--value", "alloc_space"], "allocates", "str_repeat"),
    (["-e", "page-faults"], "allocates", "str_repeat"),
])
def test_every_kind_has_php_functions(smolder, kind, shape, callee):
    command = ["env", f"USE_ZEND_ALLOC={int('--heap' not in kind)}", *php_command(shape, 200)]
    folded = Folded.parse(smolder("record", *kind, "--format", "folded", "-o", "-", *command).stdout)
    assert folded.share(MAIN, frame(shape)) > 0.3 and folded.count(frame(shape), f"{callee}_[j]"), folded


def test_without_bpf_native_frames_are_whole(can_sample, tmp_path):
    run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh", SMOLDER,
        "record", "-F", 997, *OUTPUTS, "--", *php_command("through_c", 400, mode="tracing"), cwd=tmp_path)
    recording = Recording(tmp_path)
    assert recording.folded.share("_start", "zend_execute", "zend_call_function", "[PHP JIT]_[j]") > 0.7
    assert noted(recording, "showing PHP functions is turned off") > 0.7 * recording.folded.total


def test_an_unknown_build_keeps_its_native_frames(record, tmp_path):
    """The copy does not export its globals, like a thread-safe build."""
    program, *arguments = php_command("plain", 300)
    copy = Path(shutil.copy(shutil.which(program), tmp_path))
    copy.write_bytes(copy.read_bytes().replace(b"\0executor_globals\0", b"\0executor_globalz\0"))
    recording = record("--", copy, *arguments)
    assert not php_part(recording.folded).frames
    assert recording.folded.share("_start", "zend_execute", "execute_ex") > 0.7
    assert noted(recording, "does not know this version or build") > 0.7 * recording.folded.total


@pytest.mark.long
def test_the_daemon(tmp_path, spawn):
    pid = spawn(*php_command("plain", ENDLESS)).pid
    with Daemon(tmp_path / "state", "-p", pid, "-F", RATE) as daemon:
        wait_until(lambda: daemon.folded().count("_start", MAIN, *work_frames("heavy")) > 50, "PHP frames")


@pytest.fixture
def serve(spawn, tmp_path):
    """Starts php-fpm behind nginx, and gives its pid and the URL."""
    def start(script, flags, wiki=""):
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            port = placeholder.getsockname()[1]
        (tmp_path / "fpm.conf").write_text(FPM_CONFIG)
        (tmp_path / "nginx.conf").write_text(
            NGINX_CONFIG.format(port=port, script=PHP / script, wiki=wiki, folder=tmp_path))
        fpm = spawn(FPM, *flags, "-F", "-R", "-p", tmp_path, "-y", tmp_path / "fpm.conf", cwd=tmp_path)
        spawn("/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr", cwd=tmp_path)
        wait_until(lambda: all((tmp_path / name).exists() for name in ("fpm.socket", "nginx.pid")), "servers")
        return fpm.pid, f"http://127.0.0.1:{port}/"
    return start


def test_names_outlast_their_requests(record, serve):
    pid, url = serve("request.php", ["-n"])
    recording = record("-F", 1999, "-p", pid, "--", "wrk", "-t1", "-c2", "-d2s", url)
    burning = php_part(recording.folded).through(frame(r"Demo\Work::burn"))
    assert burning.total > 100 and not noted(recording, "were gone"), recording
    assert all(re.match(rf"{stack[1][:3]}_\d+ ", stack[2]) for stack in burning.stacks), burning
    assert len({stack[2] for stack in burning.stacks}) > 10


@pytest.mark.long
@pytest.mark.parametrize("mode", ["plain", "tracing"])
def test_dokuwiki_under_load(record, serve, tmp_path, mode, record_property):
    wiki = fetch_dokuwiki()
    shutil.copytree(wiki / "var/lib/dokuwiki/data", tmp_path / "data")
    settings = f"<?php $conf['savedir'] = '{tmp_path}/data'; $conf['cachetime'] = -1;"
    (tmp_path / "local.php").write_text(settings)
    pid, url = serve("wiki.php", [*php_flags(DEBIAN, mode), "-d", "extension=ctype"], wiki)
    url += "?id=wiki:dokuwiki"
    assert b"<h1" in urllib.request.urlopen(url).read()
    recording = record("-F", 997, "-p", pid, "--", "wrk", "-t1", "-c2", "-d4s", "--timeout", "5s", url)
    folded = recording.folded
    bad = folded.where(lambda stack: stack[1] != "_start" or "[unknown PHP function]_[j]" in stack)
    missing = bad.total + noted(recording, "PHP functions are missing")
    record_property("whole", 1 - missing / folded.total)
    assert missing < 0.05 * folded.total, recording
    leaves = Folded({})
    for stack, count in php_part(folded).stacks.items():
        leaves.stacks[stack[-1:]] += count
    assert leaves.stacks.most_common(1)[0][0] == (frame(r"Demo\Work::burn"),), leaves
    for stack in php_part(folded).through(frame(r"Demo\Work::burn")).stacks:
        assert stack[0] == f"{{main}} ({PHP}/wiki.php:1)_[j]" and stack[-4].startswith("slow_handler ")
