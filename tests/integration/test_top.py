"""`smolder top`, on a real terminal and in a pipe."""
import contextlib
import re
import shlex

import pytest

from support.daemon import Daemon
from support.paths import SMOLDER
from support.terminal import open_terminal


@pytest.fixture
def top(tmp_path):
    def start(*arguments):
        command = shlex.join(map(str, [SMOLDER, "top", *arguments]))
        return cleanup.enter_context(
            open_terminal(f"SMOLDER_SOCKET=/nonexistent {command}; echo exit status $?; sleep 60", tmp_path))

    with contextlib.ExitStack() as cleanup:
        yield start


def first_row(screen):
    return screen.splitlines()[4].split()


def test_browses_a_file_down_to_its_callers(top, tmp_path):
    (tmp_path / "stacks").write_text("main;load;parse;copy 50\nmain;save;copy 20\nmain;caf\u00e9\x1b[2J 30\n")
    terminal = top("stacks")
    assert first_row(terminal.shows("Functions by self time", "caf\u00e9")) == ["70.00%", "70.00%", "copy"]
    terminal.press("Enter")
    assert first_row(terminal.shows("Callers of copy", "save")) == ["50.00%", "50.00%", "parse"]
    terminal.press("Down", "Enter")
    assert first_row(terminal.shows("Callers of copy < save")) == ["20.00%", "20.00%", "main"]
    terminal.press("Left", "Left", "s")
    assert first_row(terminal.shows("Functions by total time")) == ["0.00%", "100.00%", "main"]
    terminal.press("/", "PARS", "Enter")
    terminal.shows("parse", without="copy")
    terminal.press("q")
    terminal.shows("exit status 0")


def test_samples_by_itself_and_filters_by_label(can_sample, top, spawn, workload):
    first, second = spawn(workload("split.c"), 60000), spawn(workload("regression.c"))
    terminal = top("-p", f"{first.pid},{second.pid}", "-F", "999", "--interval", "500ms")
    screen = terminal.shows("heavy", "respond", " CPUs, ")
    assert screen.splitlines()[-1].endswith("q quit") and len(screen.splitlines()[-1]) <= 80
    assert any(line.split()[2:] == ["split", "split", "heavy"] for line in screen.splitlines())
    terminal.press("f", "comm=regr*", "Enter")
    terminal.shows("[comm=regr*]", "respond", without="heavy")
    terminal.press("f", "colour=red", "Enter")
    terminal.shows("[comm=regr*]", without="[colour")
    terminal.press("c")
    terminal.shows("heavy")
    first.kill()
    second.kill()
    terminal.shows("The target has exited")


def test_prints_tables_from_the_daemon_when_piped(can_sample, smolder, spawn, workload, tmp_path):
    with Daemon(tmp_path / "state", "-p", spawn(workload("split.c"), 60000).pid) as daemon:
        daemon.wait_for_samples(40)
        tables = smolder("top", "--socket", daemon.socket, "--interval", "200ms", "-n", 2).stdout
    assert tables.count("FUNCTION") == tables.count(" heavy\n") == 2 and "\x1b" not in tables
    loads = re.findall(r"^([\d.]+) CPUs, ", tables, re.M)
    assert len(loads) == 2 and all(0 < float(load) < 1.5 for load in loads)


def test_a_pipe_ends_with_its_target(can_sample, smolder, spawn, workload):
    target = spawn("sh", "-c", f"sleep 1; exec {workload('split.c')} 400")
    assert " heavy\n" in smolder("top", "-p", target.pid, "-F", "99", "--interval", "1h").stdout
