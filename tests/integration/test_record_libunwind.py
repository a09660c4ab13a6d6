"""libunwind walks stacks only when smolder record is asked to use it."""
import os
from pathlib import Path

import pytest

from support.daemon import SMOLDERD
from support.paths import SMOLDER
from support.programs import run
from support.recording import ENDLESS

LIBUNWIND = ["--call-graph", "libunwind"]


@pytest.mark.parametrize("shape", ["realigned", "interrupted"])
def test_it_gives_the_stacks_of_the_default_walker(record, workload, shape):
    program = workload("stacks.c")
    ours, theirs = (record(*flags, program, shape, 200) for flags in ([], LIBUNWIND))
    assert theirs.complete > 0.98 and theirs.folded.share("_start", "main", shape) > 0.9
    assert theirs.folded.stacks.most_common(1)[0][0] == ours.folded.stacks.most_common(1)[0][0]


@pytest.mark.parametrize("flags", [[], LIBUNWIND])
def test_it_is_loaded_only_on_request(start_recording, spawn, workload, flags):
    recorder = start_recording(*flags, "-p", spawn(workload("split.c"), ENDLESS).pid)
    assert ("libunwind" in Path(f"/proc/{recorder.pid}/maps").read_text()) == bool(flags)


def test_a_damaged_library_is_named_before_the_command_runs(smolder, tmp_path):
    (tmp_path / f"libunwind-{os.uname().machine}.so.8").touch()
    result = smolder("record", *LIBUNWIND, "touch", "ran", status=1,
                     env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)})
    assert "libunwind8" in result.stderr and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("command", [[SMOLDER, "top", *LIBUNWIND],
                                     [SMOLDERD, "--config", "/dev/null", *LIBUNWIND],
                                     [SMOLDERD, "--config", "config"]])
def test_programs_that_keep_running_refuse_it(spawn, tmp_path, command):
    (tmp_path / "config").write_text("call-graph = libunwind\n")
    own = ["--state-dir", "state", "--socket", "socket"] if command[0] == SMOLDERD else []
    result = run(*command, *own, "-p", spawn("sleep", 60).pid, status=2, cwd=tmp_path)
    assert "only for smolder record" in result.stderr and "Choose dwarf or fp" in result.stderr
