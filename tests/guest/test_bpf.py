"""Each BPF program on Debian's kernels. An older verifier may load one and still drop some branches.

`-k each_runtime` checks only the runtimes' readers. The verifier of 6.1 rounds each function's stack up to
32 bytes, of the 512 that a chain of calls may take.
"""
import contextlib
import re

import pytest

from support.folded import Folded
from support.guest import Guest
from support.kernels import machine_with
from support.leaks import LEAK_LINE, leaked_under, total_leaked
from support.lua import SHAPES, frame, split_of
from support.paths import WORKLOADS
from support.programs import run
from support.recording import ENDLESS, assert_explains
from support.waits import measured

pytestmark = pytest.mark.timeout(900)
ROOT = ("_start", "__libc_start_main", "main")
RUNTIMES = {"lua": "luajit", "py": "/usr/bin/python3 -S", "php": "php -n", "rb": "ruby --disable-gems",
            "js": "node"}


@pytest.fixture(scope="module", params=["6.1", pytest.param("6.12", marks=pytest.mark.long)])
def kernel(request, tmp_path_factory, workload):
    with contextlib.ExitStack() as stack:
        guest = request.getfixturevalue("guest") if request.param == "6.1" else stack.enter_context(
            Guest(tmp_path_factory.mktemp("kernel"), machine=machine_with(request.param)))
        for program in [*map(workload, ["stacks.c", "waits.c", "signal_stack.c"]), workload("leaks.c", "-g")]:
            guest.install(program)
        yield guest


def record(guest, arguments, before=""):
    result = guest.run(f"{before}\nsmolder record --format folded -o - {arguments}", timeout=400)
    print(result.stderr[-6000:])
    return Folded.parse(result.stdout)


def record_until(is_enough, guest, arguments, before):
    """Under emulation, it can take many seconds until a runtime is noticed and its reader is loaded."""
    for seconds in 8, 40:
        folded = record(guest, f"{arguments} -d {seconds}", before)
        if is_enough(folded):
            break
    return folded


def test_a_deep_stack_is_whole(kernel):
    folded = record(kernel, "--capture bpf -F 99 stacks padded 1000 300").through("leaf")
    assert folded.total > 30 and folded.share(*ROOT, "padded", "leaf") == 1


@pytest.mark.long
@pytest.mark.parametrize("shape, frames", [
    ("untouched 1000", [*ROOT, "untouched", "spin_above_nothing"]),
    ("red_zone 1000", [*ROOT, "red_zone", "borrows_rbp"]),
    ("padded_thread 1000 300", ["start_thread", "leaf"]),
    ("in_kernel 1000", [*ROOT, "in_kernel", "vfs_read_[k]"]),
])
def test_other_shapes_are_whole(kernel, shape, frames):
    folded = record(kernel, f"--capture bpf -F 99 stacks {shape}").through(frames[-1])
    assert folded.total > 30 and folded.share(*frames) == 1


@pytest.mark.long
def test_a_handler_on_a_signal_stack_is_whole(kernel):
    folded = record(kernel, "--capture bpf -F 199 signal_stack raise").through("leaf")
    assert folded.total > 0 and folded.share(*ROOT, "interrupted", "handler", "leaf") == 1


@pytest.mark.long
def test_a_stack_that_needs_the_large_ring_is_whole(kernel):
    start = f"stacks padded {ENDLESS} 1000 & wait_until has_run $! 30"
    folded = record(kernel, "--capture bpf -F 49 -p $! -d 4", start)
    assert folded.count(*ROOT, "padded", "leaf") > max(30, folded.total / 2)


@pytest.mark.long
@pytest.mark.parametrize("mode", ["-jon", "-joff"])
def test_lua_frames(kernel, mode):
    producer = frame("producer")
    start = f"luajit {mode} {SHAPES} coroutines {ENDLESS} & wait_until has_run $! 50"
    folded = record_until(lambda folded: folded.count(producer) > 200, kernel, "-p $!", start)
    share, heavy = split_of(folded.through(producer), "main", "lua_pcall", producer)
    assert share > 0.85 and heavy == pytest.approx(0.75, abs=0.12)


@pytest.mark.long
@pytest.mark.parametrize("flag", ["--capture bpf", "--off-cpu"])
def test_each_runtime_has_named_frames(kernel, flag):
    def unnamed(folded):
        names = "\n".join(folded.frames)
        return {end for end in RUNTIMES if not re.search(rf"alternate \(.*\.{end}:\d+.*_\[j\]", names)}

    start = 'export SMOLDER_BPF_LOG=1; cd "$(mktemp -d)"'
    for end, program in RUNTIMES.items():
        start += f"\n{program} {WORKLOADS}/alternate/alternate.{end} & wait_until test -e {end}.ready"
    arguments = f"{flag} -p $(jobs -p | paste -sd,)"
    assert not unnamed(record_until(lambda folded: not unnamed(folded), kernel, arguments, start))


@pytest.mark.long
def test_c_has_its_erlang_callers(kernel, tmp_path):
    def has_callers(folded):
        return folded.count("chain:forever/0_[j]", "chain:builtin/1_[j]", "phash2_1") > 0

    run("erlc", "-o", tmp_path, WORKLOADS / "erlang/chain.erl")
    start = f"""export SMOLDER_BPF_LOG=1; cd {tmp_path}; rm -f ready
        erl +S 1 +JPperf true -noshell -eval 'file:write_file(ready, ""), chain:forever()' &
        wait_until test -e ready"""
    assert has_callers(record_until(has_callers, kernel, "--capture bpf -p $!", start))


@pytest.mark.long
def test_waits_that_end(kernel):
    times = measured(kernel.run("smolder record --off-cpu -o out.folded waits known").stdout)
    folded = Folded.parse(kernel.run("cat out.folded").stdout)
    for function in ("in_sleep", "in_lock", "in_pipe"):
        assert folded.count("timed", function, "schedule_[k]") == pytest.approx(times[function][0], rel=0.1)
    assert not folded.through("timed").count("[truncated]")


@pytest.mark.long
def test_a_deep_wait_that_does_not_end(kernel):
    start = f"stacks padded {ENDLESS} 300 & wait_until has_run $! 30; kill -STOP $!"
    folded = record(kernel, "--off-cpu -p $! -d 200ms", start)
    assert folded.share(*ROOT, "padded", "leaf", "get_signal_[k]") == 1


@pytest.mark.long
def test_the_daemon_follows_waiting_children(kernel, workload):
    program = kernel.install(workload("idlers.c"))
    folded = Folded.parse(kernel.run(f"""
        cd "$(mktemp -d)"
        export SMOLDER_SOCKET=socket SMOLDER_BPF_LOG=1
        sh -c '{program} reasons & {program} pool 400 2 & wait' >/dev/null &
        smolderd --config /dev/null --state-dir state --socket socket -p $! &
        waits() {{ smolder query --since 3s --off-cpu --by reason --format folded; }}
        until waits | grep -q in_child; do sleep 2; done
        sleep 12
        waits""").stdout)
    assert folded.count("lock", "start_thread", "serve") > 300 * folded.count("child", "in_child") > 0


@pytest.mark.long
def test_leaks(kernel):
    report = kernel.run("smolder record --heap --format text -o - leaks five").stdout
    assert total_leaked(report) == leaked_under(report, f"five (leaks.c:{LEAK_LINE})") == (80, 5)


@pytest.mark.long
def test_every_system_call(kernel):
    command = "sh -c 'bpftool prog show | grep -q on_hit && waits burst 3000 >&2'"
    assert record(kernel, f"-e syscalls:sys_enter_getppid -- {command}").count(*ROOT, "in_burst") == 3000


@pytest.mark.long
def test_linux_5_10_falls_back_to_perf_and_doctor_says_why(tmp_path, workload):
    with Guest(tmp_path, machine=machine_with("5.10")) as old:
        program = old.install(workload("split.c"))
        folded = record(old, f"{program} 1000").through("work")
        assert folded.total > 50 and folded.share(*ROOT, "work") == 1
        assert re.search("capture: perf.* Linux 6.1", old.run("smolder doctor").stdout)
        for flag in "--capture bpf", "--off-cpu", "--heap":
            assert_explains(old.run(f"smolder record {flag} -o - true", status=1).stderr, "Linux 6.1")
        old.install(workload("waits.c"))
        assert record(old, "-e syscalls:sys_enter_getppid sh -c 'waits burst 10 >&2'").count("in_burst") == 10
