"""Softirq work is found and labelled wherever it ran."""
import pytest

from support.paths import WORKLOADS

PACKET_PATH = ("net_rx_action_[k]", "br_handle_frame_[k]", "nft_do_chain_[k]")
STORM = "softirq-storm 120 storming & wait_until test -e storming"


@pytest.fixture(autouse=True, scope="module")
def storm_script(guest):
    guest.install(WORKLOADS / "softirq-storm")


@pytest.mark.parametrize("target", [
    "-a", pytest.param("-p $(pgrep -x ksoftirqd/1)", marks=pytest.mark.long)])
@pytest.mark.parametrize("seconds", [3, pytest.param(10, marks=pytest.mark.long)])
def test_shows_what_ksoftirqd_is_doing(record, target, seconds):
    folded = record(f"{STORM}; $record -F 99 {target} -g -- sleep {seconds}").folded
    busy = folded.under("ksoftirqd/1")
    assert busy.share("run_ksoftirqd_[k]", "net_rx_action_[k]") > 0.5
    assert busy.through("net_rx_action_[k]").share(*PACKET_PATH) > 0.3
    # An interrupt may run the softirq on top of the thread's own loop.
    way_in = "kthread_[k]", "smpboot_thread_fn_[k]", "handle_softirqs_[k]", PACKET_PATH[0]
    assert busy.through("nft_do_chain_[k]").share(*way_in) == 1
    assert busy.count("[truncated]") == 0
    assert target == "-a" or folded.roots == {"ksoftirqd/1"}


@pytest.mark.long
def test_the_senders_stacks_are_whole(record):
    sender = record(f"{STORM}; sleep 2; $record -F 199 -a -d 8").folded.under("hping3")
    print(sender.total, sender.through("[truncated]"))
    assert sender.total > 400 and sender.share("__libc_start_main") >= 0.995


@pytest.mark.long
def test_groups_by_softirq_and_cpu_with_modules_loaded_meanwhile(record):
    recording = record("""
        wait_until sh -c '! grep -q ^nf_tables /proc/modules || busybox rmmod nft_nat nft_chain_nat nf_tables'
        $record -a --only context=softirq --by softirq,cpu -- softirq-storm 3
    """)
    (stack, _), = recording.folded.through(*PACKET_PATH).stacks.most_common(1)
    assert stack[0] == "NET_RX" and stack[1].endswith("1")
    assert recording.folded.through(*PACKET_PATH).roots == {"NET_RX"}
    modules = {row["function"]: row["module"] for row in recording.report["functions"]}
    assert modules["nft_do_chain"] == "[nf_tables]"


def test_softirq_work_on_an_idle_cpu_is_not_idle(record):
    folded = record("""
        STORM_GAP_MICROSECONDS=5000 softirq-storm 120 storming & wait_until test -e storming
        $record -F 199 -C 1 --by context,pid -d 3
    """).folded
    assert folded.through("do_idle_[k]", *PACKET_PATH).roots == {"softirq"}
    assert "idle" not in folded.roots


@pytest.mark.long
def test_softirq_work_on_top_of_a_task(record, workloads):
    folded = record("""
        STORM_GAP_MICROSECONDS=5000 softirq-storm 120 storming & wait_until test -e storming
        $record -F 199 --by context,comm -- taskset -c 1 split 2000
    """).folded
    assert folded.through("split", "main", "work", *PACKET_PATH).roots == {"softirq"}
    assert folded.where(lambda stack: stack[-1] == "heavy").roots == {"user"}
