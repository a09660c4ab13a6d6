"""The BPF programs that only newer kernels load: uprobe sessions, and the tracepoint on resuming."""
import pytest

from support.folded import Folded
from support.guest import Guest
from support.kernels import machine_with
from support.leaks import bytes_and_blocks, total_leaked
from support.programs import run
from support.waits import measured

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def recent(tmp_path_factory):
    with Guest(tmp_path_factory.mktemp("recent"), machine=machine_with("newest")) as guest:
        yield guest


def programs_loaded_by(guest, flag):
    return guest.run(f"smolder record {flag} -o /tmp/out.txt -- /usr/sbin/bpftool prog show").stdout


def test_heap_counts_are_exact_while_threads_preempt_each_other_inside_probes(recent, workload):
    program = workload("leaks.c", "-g")
    recent.install(program)
    assert "on_session" in programs_loaded_by(recent, "--heap")
    valgrind = run("valgrind", "--run-libc-freeres=no", program, "tangle").stderr
    recent.run("mount -t debugfs none /sys/kernel/debug; echo full >/sys/kernel/debug/sched/preempt")
    for _ in range(5):
        report = recent.run("""
            smolder record --heap --heap-interval 1 --format text -o - -- taskset -c 0 leaks tangle""").stdout
        assert total_leaked(report) == bytes_and_blocks(valgrind.split("in use at exit")[1])
    assert "Oops" not in recent.console.read_text(errors="replace")


def test_known_waits(recent, workload):
    recent.install(workload("waits.c"))
    assert "on_resume" in programs_loaded_by(recent, "--off-cpu")
    times = measured(recent.run("smolder record --wall -o out.folded waits known").stdout)
    folded = Folded.parse(recent.run("cat out.folded").stdout)
    for function in ("in_sleep", "in_lock", "in_pipe"):
        assert folded.count("timed", function) == pytest.approx(times[function][1], rel=0.1)
