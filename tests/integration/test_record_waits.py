"""record --off-cpu and --wall, against what the workload measured of itself."""
import signal
from pathlib import Path

import pytest

from support.folded import Folded
from support.limits import Group
from support.programs import wait_until
from support.recording import OUTPUTS, Recording, assert_explains
from support.waits import idlers, measured

pytestmark = pytest.mark.usefixtures("as_root")


@pytest.fixture
def waits(workload):
    return workload("waits.c")


@pytest.fixture
def timed(smolder, tmp_path):
    def run(*arguments):
        result = smolder("record", *OUTPUTS, *arguments)
        return Recording(tmp_path, result.stderr), measured(result.stdout)
    return run


@pytest.fixture
def stuck(spawn, waits):
    """stuck(threads, stack_bytes) starts a process whose threads never wake, and returns it and their ids."""
    def start(threads, stack_bytes=0):
        process = spawn(waits, "stuck", threads, stack_bytes)
        tasks = Path(f"/proc/{process.pid}/task")

        def paused():
            calls = [(task / "syscall").read_text().split()[0] for task in tasks.iterdir()]
            return calls == ["34"] * (threads + 1)

        wait_until(paused, "all threads to pause")
        return process, sorted(int(task.name) for task in tasks.iterdir())
    return start


def test_sleeps_locks_and_pipes_have_their_time_and_state(timed, waits):
    recording, times = timed("--off-cpu", "--by", "state", waits, "known")
    folded = recording.folded
    for function in ("in_sleep", "in_lock", "in_pipe"):
        assert folded.count("timed", function) == pytest.approx(times[function][0], rel=0.05)
    assert folded.count("sleeping", "_start", "main", "in_sleep", "schedule_[k]") > 290_000
    assert folded.count("sleeping", "start_thread", "take_lock", "in_lock") > 0
    assert folded.count("disk", "in_vfork") > 90_000
    assert folded.count("sleeping", "in_spin") == 0
    assert not any("bpf" in frame for frame in folded.frames)
    assert "schedule" not in recording.report["functions"][0]["function"]
    assert recording.quality["lost"] == recording.quality["truncated"] == 0


def test_each_wait_has_its_reason_and_each_row_its_longest(timed, smolder, waits):
    recording, _ = timed("--off-cpu", "--by", "reason", "-o", "out.smol", waits, "known")
    assert recording.folded.count("child", "in_vfork") > 90_000
    for function, reason in ("in_sleep", "timer"), ("in_lock", "lock"), ("in_pipe", "pipe"):
        assert recording.folded.through(function).roots - {"cpu"} == {reason}
    rows = Folded.parse(smolder("render", "out.smol", "--by", "reason,longest", "--format", "folded").stdout)
    longest = {name: max(int(stack[1]) for stack in rows.through("timer", name).stacks)
               for name in ("in_sleep", "in_naps")}
    assert longest["in_sleep"] == rows.count("timer", "in_sleep")
    assert 1000 <= longest["in_naps"] <= rows.count("timer", "in_naps") - 90_000


def test_a_quota_is_told_from_a_busy_cpu(timed):
    with Group("quota") as group, idlers("spin", 1, wrapper=group.enter) as process:
        group.limit_cpu(0.02)
        wait_until(group.throttled_seconds, "throttling")
        folded = timed("--off-cpu", "--by", "state,reason", "-p", process.pid, "-d", "600ms")[0].folded
    assert folded.count("runnable", "throttled", "in_spin") > folded.count("in_spin") / 3 > 0


def test_waiting_for_a_cpu_is_runnable(timed, spawn, waits, workload):
    spawn("taskset", "-c", "0", workload("split.c"), 60_000)
    recording, _ = timed("--off-cpu", "--by", "state,reason", "taskset", "-c", "0", waits, "known")
    assert recording.folded.count("runnable", "cpu", "in_spin") == recording.folded.count("in_spin") > 50_000


def test_switches_are_counted_and_short_waits_can_be_dropped(timed, waits):
    folded = timed("--off-cpu", "--value", "switches", waits, "known")[0].folded
    assert 100 <= folded.count("in_naps") < 130
    folded = timed("--off-cpu", "--min-block", "250ms", waits, "known")[0].folded
    assert folded.count("in_sleep") > 0 and folded.count("in_naps") == 0


def test_frequent_short_waits_are_sampled_without_bias(timed, waits):
    recording, _ = timed("--off-cpu", "--value", "switches", waits, "blinks", 20_000)
    assert recording.folded.count("in_blinks") == pytest.approx(20_000, rel=0.1)
    assert ("estimate" in recording.report["attributes"]) == ("short waits were frequent" in recording.stderr)


@pytest.mark.long
def test_waits_that_find_the_ring_full_are_reported(timed, waits):
    script = f"kill -STOP $PPID; {waits} blinks 60000; kill -CONT $PPID"
    recording, _ = timed("--off-cpu", "sh", "-c", script)
    assert recording.quality["lost"] > 0 and "of waiting is missing" in recording.stderr


def test_wall_adds_up_to_the_time_that_passed(timed, waits):
    recording, times = timed("--wall", "-F", 999, "--by", "state", waits, "known")
    assert recording.folded.count("in_sleep") == pytest.approx(times["in_sleep"][1], rel=0.05)
    assert recording.folded.count("in_spin") == pytest.approx(times["in_spin"][1], rel=0.2)
    assert recording.folded.count("running", "in_spin") > 0


@pytest.mark.parametrize("threads, stack_bytes", [(2, 0), (100, 50_000)])
def test_threads_that_never_wake_count_for_the_whole_recording(timed, stuck, threads, stack_bytes):
    process, tids = stuck(threads, stack_bytes)
    recording, _ = timed("--off-cpu", "--by", "tid", "-p", process.pid, "-d", "300ms")
    assert recording.complete == 1 and len(recording.folded.roots) == len(tids)
    assert len({recording.folded.under(root).total for root in recording.folded.roots}) == 1
    assert recording.folded.count("_start", "main", "in_pause") >= 300_000


def test_one_thread_of_a_stopped_process(timed, stuck):
    process, tids = stuck(2)
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{tids[1]}/stat").read_text(), "the thread to stop")
    folded = timed("--off-cpu", "--by", "state", "-t", tids[1], "-d", "100ms")[0].folded
    assert folded.share("stopped", "start_thread", "in_pause") == 1 and len(folded.stacks) == 1


def test_children_are_followed_unless_left_out(timed):
    command = ["sh", "-c", "sleep 0.1; true"]
    assert timed("--off-cpu", *command)[0].folded.roots == {"sh", "sleep"}
    assert timed("--off-cpu", "--no-children", *command)[0].folded.roots == {"sh"}


def test_frame_pointers_alone(timed, workload):
    waits = workload("waits.c", "-fno-omit-frame-pointer")
    assert timed("--off-cpu", "--call-graph", "fp", waits, "known")[0].folded.count("main", "timed") > 0


@pytest.mark.parametrize("flag, title",
                         [("--off-cpu", "Off-CPU"), ("--wall", "Wall-Clock"), ("-ecs", "Event")])
def test_each_kind_keeps_its_title_and_palette_in_a_file(smolder, flag, title):
    smolder("record", flag, "-o", "out.smol", "sleep", "0.05")
    svg = smolder("render", "out.smol").stdout
    assert f">{title} Flame Graph<" in svg
    assert svg != smolder("render", "--colors", "kind", "out.smol").stdout


@pytest.mark.parametrize("flags, words", [
    (["--off-cpu", "--min-block", "5us"], "without waits under 5 us"),
    (["-e", "cs", "-c", "1000"], "estimated from one event in 1,000"),
])
def test_a_saved_profile_says_what_it_left_out_or_scaled_up(smolder, waits, flags, words):
    smolder("record", *flags, "-o", "out.smol", waits, "blinks", 1000)
    assert words in smolder("render", "out.smol", "--format", "text").stdout


@pytest.mark.parametrize("flags, words", [
    (["--off-cpu", "--wall"], "different profiles"),
    (["--min-block", "1ms"], "--off-cpu"),
    (["-c", "5"], "-c needs -e"),
    (["-e", "faults", "-c", "5", "-F", "99"], "-c and -F"),
])
def test_options_that_contradict(smolder, flags, words):
    assert_explains(smolder("record", *flags, "true", status=2).stderr, words)
