"""record -e."""
import pytest

from support.recording import OUTPUTS, Recording, assert_explains

pytestmark = pytest.mark.usefixtures("as_root")
GETPPID = "syscalls:sys_enter_getppid"


@pytest.fixture
def count(smolder, tmp_path, workload):
    def run(*flags, mode, times):
        result = smolder("record", *OUTPUTS, *flags, workload("waits.c"), mode, times)
        return Recording(tmp_path, result.stderr)
    return run


def test_every_hit_of_a_tracepoint_is_counted(count):
    recording = count("-e", GETPPID, mode="calls", times=10_000)
    assert recording.folded.count("waits", "_start", "main", "in_calls") == recording.folded.total == 10_000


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
