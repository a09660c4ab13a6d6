"""An ordinary user, under the kernel's settings and limits."""
import pytest

from support.recording import ENDLESS, assert_explains

pytestmark = pytest.mark.usefixtures("workloads")
RECORD_AS_NOBODY = "cd /dev/shm; as_nobody smolder record -o refused.svg"


@pytest.fixture(autouse=True)
def own_processes_allowed(sysctl):
    sysctl("kernel.perf_event_paranoid", 2)


def test_whole_stacks_and_no_loss(record):
    recording = record("ulimit -l 8192; as_nobody $record split 3000")
    assert recording.quality["lost"] == 0
    assert recording.folded.through("work").count("[truncated]") == 0
    assert recording.folded.share("_start", "main", "work") > 0.9
    assert not any(frame.endswith("_[k]") for frame in recording.folded.frames)
    assert "kernel frames" in recording.stderr.lower()


@pytest.mark.long
def test_attaches_to_a_deleted_binary(record):
    folded = record(f"""
        cp /usr/local/bin/split .
        as_nobody sh -c "./split {ENDLESS} & sleep 1; rm split; $record -p \\$! -d 1"
    """).folded
    assert folded.share("_start", "main", "work") > 0.9


@pytest.mark.parametrize("command", ["record -o refused.svg true", "doctor"])
def test_debians_default_gets_the_exact_remedy(guest, sysctl, command):
    sysctl("kernel.perf_event_paranoid", 3)
    result = guest.run(f"cd /dev/shm; as_nobody smolder {command} 2>&1", status=1)
    assert "sudo sysctl" in result.stdout and "kernel.perf_event_paranoid=2" in result.stdout


def test_doctor_is_content_with_root(guest):
    assert "perf_event_paranoid" in guest.run("smolder doctor").stdout


@pytest.mark.parametrize("target, cause", [("-p 1", "another user"), ("-a", "perf_event_paranoid")])
def test_other_users_are_out_of_reach(guest, target, cause):
    assert_explains(guest.run(f"{RECORD_AS_NOBODY} -d 1 {target}", status=1).stderr, cause, "sudo")


def test_hidden_kernel_addresses_get_no_false_names(record, sysctl):
    sysctl("kernel.kptr_restrict", 2)
    recording = record(f"stacks in_kernel {ENDLESS} & wait_until has_run $! 30; $record -p $! -d 1")
    assert recording.folded.share("main", "in_kernel") == 1
    kernel_frames = {frame for frame in recording.folded.frames if frame.endswith("_[k]")}
    assert all(frame.startswith("[") for frame in kernel_frames)
    assert "kptr_restrict" in recording.stderr


def test_rings_shrink_to_fit_locked_memory(record):
    assert record("ulimit -l 64; as_nobody $record split 600").folded.count("main", "work") > 0


def test_too_little_locked_memory_names_the_limit(guest, sysctl):
    sysctl("kernel.perf_event_mlock_kb", 4)
    assert_explains(guest.run(f"ulimit -l 16; {RECORD_AS_NOBODY} true", status=1).stderr, "ulimit -l")


def start_threads(count):
    return f"""
        setpriv --reuid=nobody --regid=nogroup --clear-groups lives threads {ENDLESS} {count} &
        wait_until has_threads $! {count + 3}
    """


@pytest.mark.long
def test_two_thousand_threads(record):
    limits = "ulimit -n 20000; ulimit -Sn 1024"
    folded = record(f"{start_threads(2000)} {limits}; as_nobody $record -p $! -d 1").folded
    assert folded.count("first_worker") > 0 and folded.count("second_worker") > 0


@pytest.mark.long
def test_too_few_files_names_the_limit(guest):
    result = guest.run(start_threads(50) + f"ulimit -n 64; {RECORD_AS_NOBODY} -p $! -d 1", status=1)
    assert_explains(result.stderr, "ulimit -n")


def test_a_rate_above_the_kernels_limit(guest, sysctl):
    sysctl("kernel.perf_event_max_sample_rate", 500)
    result = guest.run("smolder record -o refused.svg -F 999 true", status=None)
    assert result.returncode in (1, 2)
    assert_explains(result.stderr, "perf_event_max_sample_rate", "500")


def test_throttling_is_reported(record):
    recording = record("""
        rate=$(sysctl -n kernel.perf_event_max_sample_rate)
        trap 'sysctl -qw kernel.perf_event_max_sample_rate=$rate' EXIT
        $record -F 999 -- sh -c 'sysctl -qw kernel.perf_event_max_sample_rate=100; split 1000'
    """)
    kept = recording.folded.under("split").total
    assert recording.quality["throttled"] > kept * 1.5
    assert 0 < kept < 1.1 * 999 * 1.2 - recording.quality["throttled"]
    assert "throttled" in recording.stderr and "perf_event_max_sample_rate" in recording.stderr
