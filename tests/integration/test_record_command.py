"""How a recording starts, ends and fails."""
import os
import pty
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.folded import Folded
from support.paths import SMOLDER
from support.programs import run, wait_until
from support.recording import ENDLESS, assert_explains, cpu_seconds

pytestmark = pytest.mark.usefixtures("can_sample")


def wait_for_work(pid, seconds=0.3):
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) > goal, "the workload to run")


def test_default_outputs_keep_the_previous_run(smolder, workload, tmp_path):
    result = smolder("record", "-g", "--", workload("split.c"), 400)
    assert result.stdout == "" and "heavy" in result.stderr and "\r" not in result.stderr
    first = (tmp_path / "flamegraph.svg").read_text()
    assert "heavy" in first and "99 Hz" in first
    smolder("record", "--", workload("stacks.c"), "deep", 100)
    assert (tmp_path / "flamegraph.svg.old").read_text() == first
    assert "recurse" in (tmp_path / "flamegraph.svg").read_text()


def test_writes_to_stdout(smolder, workload, tmp_path):
    result = smolder("record", "-o", "-", "--format", "folded", workload("split.c"), 200)
    assert Folded.parse(result.stdout).count("main", "work") > 0
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", 137)])
def test_passes_on_the_commands_status(smolder, tmp_path, script, status):
    smolder("record", "-o", "out.svg", "sh", "-c", script, status=status)
    assert (tmp_path / "out.svg").exists()


def test_the_command_inherits_only_what_it_would_from_a_shell(smolder):
    script = "cat; ls /proc/self/fd; ulimit -n; ulimit -l; echo said >&2"
    for command in (["sh", "-c", script], ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]):
        plain = run(*command, input="typed\n")
        recorded = smolder("record", "-o", "out.svg", *command, input="typed\n")
        assert recorded.stdout == plain.stdout and plain.stderr in recorded.stderr


def test_the_command_is_terminated_when_time_is_up(smolder, tmp_path):
    smolder("record", "-d", "1", "-o", "out.svg", "sh", "-c",
            "trap 'touch terminated; exit 0' TERM; for i in $(seq 600); do sleep 0.1; done")
    wait_until((tmp_path / "terminated").exists, "SIGTERM")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_samples_and_the_target(start_recording, spawn, workload, number):
    target = spawn(workload("split.c"), ENDLESS)
    recorder = start_recording("-p", target.pid)
    wait_for_work(target.pid)
    recorder.send_signal(number)
    assert recorder.finish().folded.count("main", "work") > 0
    assert target.poll() is None


def test_ends_with_its_target(start_recording, spawn, workload):
    target = spawn(workload("split.c"), ENDLESS)
    recorder = start_recording("-p", target.pid)
    wait_for_work(target.pid)
    target.kill()
    assert recorder.finish().folded.count("main", "work") > 0


def test_a_full_ring_is_counted_and_maps_are_read_again(start_recording, spawn, workload):
    target = spawn(workload("lives.c"), "then_exec", 1500, workload("split.c"), ENDLESS)
    recorder = start_recording("-F", 999, "--capture", "perf", "-p", target.pid)
    wait_for_work(target.pid, 0.1)
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "split\n", "exec")
    recorder.send_signal(signal.SIGCONT)
    wait_for_work(target.pid, 0.8)
    recorder.terminate()
    recording = recorder.finish()
    assert recording.quality["lost"] > 100
    assert "lost" in recording.stderr and "-F" in recording.stderr
    assert recording.folded.count("split", "_start", "main", "work") > 0
    assert recording.folded.under("lives").count("work") == 0


def test_loss_at_the_very_end_is_counted(start_recording, spawn, workload):
    target = spawn(workload("split.c"), ENDLESS)
    recorder = start_recording("-F", 999, "--capture", "perf", "-p", target.pid)
    wait_for_work(target.pid, 0.1)
    recorder.send_signal(signal.SIGSTOP)
    wait_for_work(target.pid, 0.8)
    target.kill()
    target.wait()
    recorder.send_signal(signal.SIGCONT)
    assert recorder.finish().quality["lost"] > 100


def test_shows_progress_on_a_terminal(spawn, workload):
    target = spawn(workload("split.c"), ENDLESS)
    terminal, device = pty.openpty()
    spawn(SMOLDER, "record", "-p", target.pid, stderr=device)
    os.close(device)
    with open(terminal, "rb", buffering=0) as screen:
        shown = b""
        while not re.search(rb"\r[^\n]*[1-9]\d* samples", shown):
            shown += screen.read(4096)
    assert b"samples" in shown


@pytest.mark.parametrize("options", [
    "-F 0", "-F -5", "-F fast", "-d 0", "-d soon", "-p 0", "-p x", "-p 4194304,x", "-t x", "-C 3-1",
    "--call-graph lbr", "--by colour", "--only comm", "--focus (", "--stacks both", "--format gif",
    "--value joules", "--only colour=red", "--no-such-option",
])
def test_bad_usage_runs_nothing(smolder, tmp_path, options):
    result = smolder("record", *options.split(), "--", "touch", "ran", status=2)
    assert result.stderr.startswith("smolder: ")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_no_such_process(smolder, tmp_path, flag):
    never_used = Path("/proc/sys/kernel/pid_max").read_text().strip()
    assert_explains(smolder("record", flag, never_used, status=1).stderr, never_used)
    assert os.listdir(tmp_path) == []


def test_an_impossible_rate(smolder):
    result = smolder("record", "-F", 900000, "true", status=None)
    assert result.returncode in (1, 2)
    assert_explains(result.stderr, "900")


def test_no_such_command(smolder, tmp_path):
    (tmp_path / "flamegraph.svg").write_text("precious")
    result = smolder("record", "no-such-program", status=None)
    assert result.returncode in (1, 127)
    assert_explains(result.stderr, "no-such-program")
    assert (tmp_path / "flamegraph.svg").read_text() == "precious"


@pytest.mark.parametrize("path", ["missing/out.svg", "folder.svg", "/proc/out.svg"])
def test_an_unwritable_path_is_refused_before_recording(smolder, tmp_path, path):
    (tmp_path / "folder.svg").mkdir()
    assert_explains(smolder("record", "-o", path, "touch", "ran", status=1).stderr, path)
    assert os.listdir(tmp_path) == ["folder.svg"]


def test_a_full_disk_spares_the_old_file_and_the_samples(workload, tmp_path, as_root):
    script = """
        mkdir small; mount -t tmpfs -o size=8k tmpfs small; echo precious >small/out.svg
        "$0" record -o small/out.svg -o out.folded "$1" 200 || echo "status $?"
        cat small/out.svg; ls -A small
    """
    result = run("unshare", "--mount", "sh", "-ec", script, SMOLDER, workload("split.c"), cwd=tmp_path,
                 env={**os.environ, "TMPDIR": str(tmp_path)})
    assert result.stdout == "status 1\nprecious\nout.svg\n"
    assert "No space left" in result.stderr
    assert Folded.read(tmp_path / "out.folded").count("main", "work") > 0


def limit_files(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.fixture
def hundred_threads(spawn, workload):
    pid = spawn(workload("lives.c"), "threads", ENDLESS, 100).pid
    wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) > 102, "the threads")
    return pid


def test_raises_the_soft_limit_on_files(record, hundred_threads):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    recording = record("-p", hundred_threads, "-d", "400ms", preexec_fn=limit_files(32, hard))
    assert recording.folded.count("first_worker") > 0


def test_doctor_reports_the_settings_that_matter(smolder):
    result = smolder("doctor", status=None, stderr=subprocess.STDOUT)
    assert result.returncode in (0, 1)
    assert "perf_event_paranoid" in result.stdout
