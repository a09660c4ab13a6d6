"""Debian's own programs: stripped, and built without frame pointers."""
import random
import socket

import pytest

from support.paths import ROOT, WORKLOADS
from support.programs import run, wait_until

NGINX_CONFIG = """
    daemon off;
    pid nginx.pid;
    worker_processes 2;
    events {{}}
    http {{
        access_log off;
        client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
        uwsgi_temp_path temp; scgi_temp_path temp;
        server {{ listen 127.0.0.1:{port}; return 200 hello; }}
    }}
"""


@pytest.fixture
def large_file(tmp_path):
    path = tmp_path / "large"
    path.write_text(random.Random(1).randbytes(6 << 20).hex())
    return path


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def loaded_nginx(spawn, tmp_path):
    """The arguments that record nginx while wrk loads it."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
    nginx = spawn("/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")
    wait_until(lambda: accepts(port), "nginx")
    return ["-p", nginx.pid, "--", "wrk", "-t1", "-c16", "-d2s", f"http://127.0.0.1:{port}/"]


def test_nginx_waits_for_requests_and_its_master_for_signals(as_root, record, loaded_nginx):
    recording = record("--off-cpu", "--by", "state", *loaded_nginx)
    sleeping = recording.folded.under("sleeping")
    assert recording.complete > 0.99
    assert sleeping.count("main", "ngx_master_process_cycle", "sigsuspend") >= 2_000_000
    assert sleeping.count("ngx_process_events_and_timers", "epoll_wait") > 0
    assert sleeping.share("sigsuspend") + sleeping.share("epoll_wait") > 0.95


def test_nginx_under_load(record, loaded_nginx, record_property):
    recording = record(*loaded_nginx)
    record_property("complete", recording.complete)
    assert recording.folded.roots == {"nginx"}
    assert recording.complete >= 0.95
    assert recording.folded.share("__libc_start_main", "main", "ngx_master_process_cycle") >= 0.95


def test_a_cpp_compile(record, record_property):
    recording = record("g++", "-DSLOW_TO_COMPILE", "-c", WORKLOADS / "templates.cc")
    record_property("complete", recording.complete)
    assert recording.folded.total > 100
    assert recording.complete >= 0.95
    assert recording.folded.share("__libc_start_main", "main") >= 0.9


def test_clang_is_whole(as_root, record, record_property):
    recording = record("clang++", "-DSLOW_TO_COMPILE", "-c", WORKLOADS / "templates.cc")
    record_property("complete", recording.complete)
    assert recording.complete >= 0.995


@pytest.mark.long
def test_clang_is_cut_short_only_by_the_size_of_perfs_copy(record, record_property):
    """Instantiating <regex> takes clang past 64 KiB of stack for about a twentieth of its time."""
    recording = record("--capture", "perf", "clang++", "-DSLOW_TO_COMPILE", "-c", WORKLOADS / "templates.cc")
    record_property("complete", recording.complete)
    too_large = sum(note["count"] for note in recording.quality["notes"] if "64 KiB" in note["cause"])
    assert recording.quality["truncated"] - too_large < 0.02 * recording.folded.total
    assert recording.complete >= 0.85


@pytest.mark.parametrize("command", ["gzip -k large", "xz -0 -T2 large", "sha512sum" + " large" * 8])
def test_command_line_tools(record, large_file, command, record_property):
    recording = record(*command.split())
    record_property("complete", recording.complete)
    assert recording.folded.total > 20
    assert recording.complete >= 0.95


@pytest.mark.long
def test_quickstart_from_a_fresh_clone(tmp_path, large_file, can_sample):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    result = run("scripts/quickstart", "--", "gzip", "-k", large_file, cwd=tmp_path / "clone", timeout=590)
    graph = (tmp_path / "clone/flamegraph.svg").read_text()
    assert "gzip" in graph and "__libc_start_main" in graph, result.stderr
    assert large_file.with_suffix(".gz").exists()
