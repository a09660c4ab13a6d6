"""The targets that take events on whole CPUs."""
import pytest

from support.recording import ENDLESS, assert_explains

pytestmark = pytest.mark.usefixtures("workloads")
CONTAINER_ID = "0123456789ab" + "c" * 52
POD = "11111111-2222-3333-4444-555555555555"


def test_no_target_is_the_whole_system_without_idle_time(record):
    recording = record(f"split {ENDLESS} & stacks deep {ENDLESS} & $record -d 1")
    assert recording.folded.count("split", "_start", "main", "work") > 0
    assert recording.folded.count("stacks", "_start", "main", "deep") > 0
    assert recording.folded.share("default_idle_[k]") < 0.1


@pytest.mark.long
def test_idle_time_on_request(record):
    assert record("$record -a --idle --by context -d 500ms").folded.share("idle", "do_idle_[k]") > 0.3


def test_chosen_cpus(record):
    busy = f"taskset -c 2 split {ENDLESS} & taskset -c 1 stacks deep {ENDLESS} &"
    assert record(f"{busy} $record -C 0,2-3 -d 1").folded.roots & {"split", "stacks"} == {"split"}


@pytest.mark.long
def test_a_pid_wins_over_all_cpus(record):
    folded = record(f"stacks deep {ENDLESS} & split {ENDLESS} & $record -a -p $! -- sleep 1").folded
    assert folded.roots == {"split"}


def test_names_match_processes_that_start_later(record):
    busy = f"lives threads {ENDLESS} & stacks deep {ENDLESS} &"
    assert record(f"{busy} $record --comm 's*[ts]' -- split 600").folded.roots == {"split", "stacks"}


def test_a_cgroup_with_everything_below_it(record):
    folded = record(f"""
        mkdir -p /sys/fs/cgroup/shop/till /sys/fs/cgroup/shopping
        in_cgroup shop/till split {ENDLESS} &
        in_cgroup shopping stacks deep {ENDLESS} &
        wait_until grep -q . /sys/fs/cgroup/shop/till/cgroup.procs
        $record --cgroup /sys/fs/cgroup/shop --by cgroup,comm -d 1
    """).folded
    assert folded.roots == {"/shop/till"}
    assert folded.share("split", "_start", "main", "work") > 0.8


def test_a_container_and_its_pod(record):
    cgroup = f"kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/cri-containerd-{CONTAINER_ID}.scope"
    folded = record(f"""
        mkdir -p /sys/fs/cgroup/{cgroup}
        in_cgroup {cgroup} split {ENDLESS} & stacks deep {ENDLESS} &
        wait_until grep -q . /sys/fs/cgroup/{cgroup}/cgroup.procs
        $record --container {CONTAINER_ID[:12]} --by pod,container -d 1
    """).folded
    assert folded.under(POD, CONTAINER_ID[:12]).total == folded.total
    assert folded.share("main", "work") > 0.8


def test_a_systemd_unit(record, systemd_guest, workload):
    systemd_guest.install(workload("split.c"))
    folded = record(f"""
        split {ENDLESS} &
        systemd-run --unit=busy split {ENDLESS}
        trap 'systemctl stop busy' EXIT
        $record --unit busy --by unit -d 1
    """, systemd_guest).folded
    assert folded.roots == {"busy.service"}
    assert folded.share("main", "work") > 0.8


@pytest.mark.long
def test_follows_a_unit_through_a_restart(record, systemd_guest, workload):
    systemd_guest.install(workload("split.c"))
    folded = record(f"""
        systemd-run --unit=restarted split {ENDLESS}
        trap 'systemctl stop restarted' EXIT
        $record --unit restarted --by pid -- sh -c 'sleep 0.5; systemctl restart restarted; sleep 2.5'
    """, systemd_guest).folded
    assert len(folded.through("main", "work").roots) == 2


@pytest.mark.parametrize("target", ["--cgroup /absent", "--unit absent", "--container abcdef012345", "-C 77"])
def test_a_target_that_is_not_there(guest, target):
    result = guest.run(f"smolder record -d 1 {target}", status=None)
    assert result.returncode in (1, 2)
    assert_explains(result.stderr, target.split()[1])


@pytest.mark.long
def test_two_thousand_threads_need_few_files(record):
    recording = record(f"""
        split {ENDLESS} & lives threads {ENDLESS} 2000 &
        wait_until has_threads $! 2003
        (ulimit -n 128; $record -p $! -d 1)
    """)
    assert recording.folded.roots == {"lives"}
    assert recording.folded.count("first_worker") > 0 and recording.folded.count("second_worker") > 0
    assert recording.complete > 0.95


def test_cpu_wide_events_see_processes_shorter_than_a_period(record):
    folded = record(f"split {ENDLESS} & $record --cpu-wide lives forks 1 200").folded
    assert folded.count("lives", "_start", "main", "forks", "in_child") > 0
    assert "split" not in folded.roots


def test_a_reused_pid(record):
    folded = record("""
        $record -a --by pid,comm -- sh -c '
            for program in "split 400" "stacks deep 400"; do
                echo 29999 >/proc/sys/kernel/ns_last_pid; $program
            done'
    """).folded.where(lambda stack: stack[0].endswith("30000"))
    assert folded.count("split", "main", "work") > 0 and folded.count("stacks", "main", "deep") > 0
    assert folded.count("split", "deep") == folded.count("stacks", "work") == 0


@pytest.mark.parametrize("script", [
    pytest.param(f"bpf_spin {ENDLESS} & sleep 1; $record -p $! -d 1", id="loaded before"),
    pytest.param("$record bpf_spin 800", id="loaded meanwhile"),
])
def test_names_bpf_programs(record, script):
    folded = record(script).folded
    assert folded.where(lambda stack: "spin_in_bpf" in stack[-1]).count("_start", "main") > 0


@pytest.mark.long
@pytest.mark.parametrize("target", ["-a", ""])
def test_cpus_that_go_offline_and_come_online(record, target):
    """A CPU's own event has to be opened anew, which shows among the descriptors. A thread's lives on."""
    recording = record(f"""
        export cpus=/sys/devices/system/cpu
        trap 'echo 1 | tee $cpus/cpu[123]/online' EXIT
        echo 0 >$cpus/cpu2/online
        $record {target} -- sh -ec '
            events() {{ find /proc/$PPID/fd -lname "*perf_event*" 2>/dev/null || true; }}
            bring_online() {{
                before=$(events)
                echo 1 >$cpus/cpu$1/online
                while [ -n "{target}" ] && [ "$(events)" = "$before" ]; do sleep 0.2; done
            }}
            taskset -c 3 lives renames 300 lives
            echo 0 >$cpus/cpu3/online
            bring_online 2
            taskset -c 2 split 1000
            bring_online 3
            taskset -c 3 stacks deep 1000'
    """)
    folded = recording.folded
    assert ("came online" in recording.stderr) == (target == "-a")
    assert folded.count("lives", "main", "renames") > 0
    assert folded.count("split", "main", "work") > 0
    assert folded.count("stacks", "main", "deep") > 0


def test_a_command_with_brief_processes_gets_a_cgroup_for_as_long_as_it_is_recorded(record):
    folded = record(f"""
        split {ENDLESS} &
        $record --by cgroup -- sh -c 'lives forks 1 300; sleep 600 >/dev/null 2>&1 & echo $! >survivor'
        grep -qx 0::/ /proc/$(cat survivor)/cgroup
        kill $(cat survivor)
        ! ls -d /sys/fs/cgroup/smolder-* || exit 1
    """).folded
    assert any(root.startswith("/smolder-") for root in folded.through("in_child").roots)
    assert "work" not in folded.frames
