"""Pipes, terminals and privileged programs around a recording."""
import os
import pty
import re
import shutil
import tempfile

import pytest

from support.paths import SMOLDER
from support.programs import run

NOBODY = 65534


@pytest.mark.parametrize("options, names", [
    ([], {"flamegraph.svg", "profile.smol"}), (["-o", "a.svg", "-o", "b.txt"], {"a.svg", "b.txt"})])
def test_files_are_written_after_the_reader_of_stderr_has_gone(smolder, workload, tmp_path, can_sample,
                                                               options, names):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as broken:
        smolder("record", *options, workload("split.c"), 100, stderr=broken, status=None)
    assert set(os.listdir(tmp_path)) == names


def test_progress_leaves_a_commands_output_alone(spawn, can_sample):
    terminal, device = pty.openpty()
    spawn(SMOLDER, "record", "sh", "-c", "printf 'Continue\\077'; sleep 30", stdout=device, stderr=device)
    os.close(device)
    shown = b""
    with open(terminal, "rb", buffering=0) as screen:
        while not re.search(rb"(?s)\?.*samples\x1b8$", shown):
            shown += screen.read(4096)
    after = re.sub(rb"Recording .*\n", b"", shown)
    assert re.sub(rb"\x1b7\x1b\[[4-7]\dG[^\x1b]*\x1b8", b"", after) == b"Continue?"


def test_says_that_a_setuid_program_is_not_sampled(record, workload, tmp_path, as_root):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("needs a file system that honours setuid")
    program = shutil.copy(workload("split.c"), tmp_path)
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o4700)
    assert "setuid" in record(program, 1000).stderr


@pytest.mark.parametrize("kind", [[], ["-e", "cpu-clock:u"]])
def test_an_ordinary_user_can_record_wherever_perf_can(workload, as_root, kind):
    options = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "status": None}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        smolder, split = (shutil.copy(program, folder) for program in (SMOLDER, workload("split.c")))
        perf = run("perf", "record", "-e", "cpu-clock:u", "-o", os.devnull, "true", cwd=folder, **options)
        ours = run(smolder, "record", *kind, "--format=folded", "-o", "-", split, 300, cwd=folder, **options)
    assert ("main;work" in ours.stdout) == (perf.returncode == 0), ours.stderr + perf.stderr


def test_ordinary_exits_are_not_blamed_on_setuid(record):
    assert "setuid" not in record("sh", "-c", "for i in $(seq 100); do /bin/true; done").stderr
