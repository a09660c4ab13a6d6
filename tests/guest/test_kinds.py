"""Waits and events on an older kernel, and with the targets that span whole CPUs."""
import pytest

from support.recording import assert_explains
from support.waits import measured

CONTAINED = "unshare --pid --fork --mount-proc"


@pytest.fixture(scope="module", autouse=True)
def waits(guest, workload):
    guest.install(workload("waits.c"))


def test_known_waits_inside_a_pid_namespace(record, tmp_path):
    folded = record(f"{CONTAINED} $record --wall --by state waits known > out.times").folded
    times = measured((tmp_path / "out.times").read_text())
    for function in ("in_sleep", "in_lock", "in_pipe"):
        assert folded.count("timed", function) == pytest.approx(times[function][1], rel=0.1)
    assert folded.count("sleeping", "_start", "main", "in_sleep", "schedule_[k]") > 0
    assert folded.count("disk", "in_vfork") > 0 and folded.count("running", "in_spin") > 0
    assert not any("bpf" in stack[-1] for stack in folded.under("sleeping").stacks)


@pytest.mark.long
def test_the_whole_system_with_kernel_threads_and_containers(record):
    folded = record(f"{CONTAINED} --kill-child waits stuck 1 & $record --off-cpu -d 1; kill -9 $!").folded
    assert folded.count("waits", "_start", "main", "in_pause") > 0
    assert folded.count("kthreadd", "kthreadd_[k]") >= 1_000_000
    assert "smolder" not in folded.roots


@pytest.mark.long
def test_a_cgroup_with_more_blocked_threads_than_the_ring_holds(record):
    recording = record("""
        mkdir -p /sys/fs/cgroup/queue/inner
        in_cgroup queue/inner waits stuck 600 33000 &
        wait_until sh -c '[ $(wc -l < /sys/fs/cgroup/queue/inner/cgroup.threads) = 601 ]'
        $record --off-cpu --cgroup /sys/fs/cgroup/queue --by cgroup,tid -d 500ms
    """)
    assert recording.folded.roots == {"/queue/inner"} and recording.quality["lost"] == 0
    assert len({stack[1] for stack in recording.folded.through("in_pause").stacks}) == 601


@pytest.mark.long
def test_names_and_cpus(record):
    folded = record("""
        taskset -c 1 waits stuck 0 &
        $record --off-cpu --comm 'wa*' --comm sleep -C 1 -- taskset -c 2 sleep 0.5
    """).folded
    assert folded.roots == {"waits"}


def test_a_tracepoint_on_every_cpu_without_tracefs(record):
    recording = record("""
        unshare --mount sh -c "umount -q /sys/kernel/tracing /sys/kernel/debug
            $record -a -e syscalls:sys_enter_getppid -- waits burst 3000"
    """)
    assert recording.folded.count("waits", "main", "in_burst") == 3000


@pytest.mark.parametrize("flags, words", [
    ("--off-cpu", "needs BPF"), ("-e sched:sched_switch", "tracefs"), ("-e cs", "in the kernel")])
def test_what_an_ordinary_user_lacks(guest, sysctl, flags, words):
    sysctl("kernel.perf_event_paranoid", 2)
    user = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    assert_explains(guest.run(f"{user} smolder record {flags} -o - true", status=1).stderr, words, "sudo")


@pytest.mark.long
def test_system_calls_go_through_bpf_and_other_tracepoints_through_perf(record):
    record("""
        $record -e syscalls:sys_enter_getppid -- sh -c 'grep -q link_type /proc/$PPID/fdinfo/*'
    """)
    assert record("$record -e sched:sched_process_fork waits known").folded.total == 3
