"""record -e."""
import pytest

from support.paths import SMOLDER
from support.programs import run
from support.recording import OUTPUTS, Recording, assert_explains

pytestmark = pytest.mark.usefixtures("as_root")
GETPPID = "syscalls:sys_enter_getppid"


@pytest.fixture
def count(smolder, tmp_path, workload):
    def record(*flags, mode, times):
        result = smolder("record", *OUTPUTS, *flags, workload("waits.c"), mode, times)
        return Recording(tmp_path, result.stderr)
    return record


@pytest.mark.parametrize("mode", ["calls", "burst"])
def test_every_call_is_counted(count, mode):
    folded = count("-e", GETPPID, mode=mode, times=10_000).folded
    assert folded.count("waits", "_start", "main", f"in_{mode}") == folded.total == 10_000


@pytest.mark.long
def test_every_dropped_packet_is_counted(workload, tmp_path):
    run("unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh",
        SMOLDER, "record", *OUTPUTS, "-e", "skb:kfree_skb", workload("waits.c"), "drops", 10_000,
        cwd=tmp_path)
    assert Recording(tmp_path).folded.count("main", "in_drops", "ip_local_deliver_[k]") == 10_000


def test_every_hit_of_another_tracepoint_is_counted_or_reported_lost(count):
    recording = count("-e", "exceptions:page_fault_user", mode="faults", times=10_000)
    counted = recording.folded.count("_start", "main", "in_faults")
    lost = recording.quality["lost"]
    # A full ring may have dropped mappings too, and the program can exit before they are read again.
    unwalked = recording.folded.count("[truncated]") if lost else 0
    assert 0 < counted <= 10_010 and counted + unwalked + lost >= 10_000


@pytest.mark.parametrize("event, mode", [(GETPPID, "calls"), ("page-faults", "faults")])
def test_a_sample_counts_for_its_period(count, event, mode):
    recording = count("-e", event, "-c", 50, mode=mode, times=5000)
    assert recording.folded.count(f"in_{mode}") == pytest.approx(5000, abs=150)
    assert recording.quality["samples"] * 50 == recording.folded.total


def test_a_varying_period_adds_up(count):
    folded = count("-e", "page-faults:u", mode="faults", times=50_000).folded
    assert folded.count("in_faults") == pytest.approx(50_000, rel=0.1)


@pytest.mark.parametrize("name, words", [
    ("pagefaults", "Did you mean page-faults"),
    ("syscalls:sys_enter_mmpa", "syscalls:sys_enter_mmap"),
    ("kfree_skb", "Did you mean skb:kfree_skb"),
    ("sched:../sched/sched_switch", "there is no event"),
    ("zzzzzzzz" * 50, "such as page-faults"),
    ("", "there is no event"),
])
def test_an_unknown_name_gets_suggestions(smolder, name, words):
    assert_explains(smolder("record", "-e", name, "true", status=2).stderr, words)
