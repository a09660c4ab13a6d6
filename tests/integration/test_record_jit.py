"""Generated code gets the name that its runtime gave it at the time."""
import pytest

SCRIPT = """
function heavy(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) % 1000003; return x; }
function work() { while (process.cpuUsage().user < 800000) heavy(1000000); }
work();
try { require("fs").unlinkSync(`/tmp/perf-${process.pid}.map`); } catch {}
"""


def assert_named_by_time(folded):
    assert folded.through("run_first").share("first_[j]") > 0.3
    assert folded.through("run_second").share("second_[j]") > 0.3
    assert folded.count("run_first", "second_[j]") == folded.count("run_second", "first_[j]") == 0


def test_a_reused_address_has_the_name_of_its_time(record, workload):
    recording = record(workload("jit.c"), 2400)
    assert_named_by_time(recording.folded)
    assert recording.complete > 0.95


def test_the_map_is_found_inside_a_container(as_root, record, workload):
    script = 'exec 3<"$0"; mount -t tmpfs none /tmp; cp /dev/fd/3 /tmp/jit; exec /tmp/jit 2400'
    recording = record("unshare", "--pid", "--mount", "--fork", "sh", "-c", script, workload("jit.c"))
    assert_named_by_time(recording.folded)


def test_another_users_map_is_not_believed(as_root, record, workload):
    recording = record(workload("jit.c"), 400, 65534)
    assert recording.folded.count("first_[j]") == 0 and "--perf-basic-prof" in recording.stderr


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(record, flag):
    folded = record("node", flag, "-e", SCRIPT).folded
    in_heavy = folded.where(lambda stack: "heavy" in stack[-1] and stack[-1].endswith("_[j]"))
    assert in_heavy.total > folded.total / 3
    assert in_heavy.share("__libc_start_main") > 0.9
