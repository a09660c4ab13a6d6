"""Fixtures and rules for every pytest suite. docs/testing.md describes them."""
import contextlib
import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import paths, programs  # noqa: E402
from support.cgroups import own_cgroup  # noqa: E402
from support.package import build_package  # noqa: E402

# A sanitizer's report must not pass for the exit status 1 that a test of bad input expects.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")
os.environ.setdefault("TSAN_OPTIONS", "exitcode=99:halt_on_error=1")
os.environ["TSAN_OPTIONS"] += f":suppressions='{paths.ROOT}/tests/tsan_suppressions.txt'"
os.environ.pop("DEBUGINFOD_URLS", None)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("corpus"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"


@pytest.fixture(scope="session", autouse=True)
def confined():
    with own_cgroup():
        yield


@pytest.fixture(scope="session")
def build_dir():
    return paths.BUILD


@pytest.fixture
def smolder(tmp_path):
    """smolder(*arguments, status=0, input=...) runs the program in tmp_path."""
    return lambda *arguments, **options: programs.run_smolder(*arguments, **{"cwd": tmp_path, **options})


@pytest.fixture(scope="session")
def workload():
    """workload("split.c", *flags) is the path of the compiled program."""
    return programs.build_workload


@pytest.fixture
def spawn(tmp_path):
    """spawn(*command) is a Popen in tmp_path that ends, with its children, when the test does."""
    with contextlib.ExitStack() as stack:
        yield lambda *command, **options: stack.enter_context(
            programs.background(*command, **{"cwd": tmp_path, **options}))


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture
def can_sample():
    if os.geteuid() != 0 and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs root, or kernel.perf_event_paranoid=2")


@pytest.fixture(scope="session")
def corpus():
    """The folder of optional real-world inputs. Mark the tests that use it `corpus`."""
    folder = os.environ.get("SMOLDER_CORPUS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SMOLDER_CORPUS does not name a folder")
    return Path(folder)


@pytest.fixture
def busy_pid(can_sample, spawn, workload):
    """A process that keeps spending three quarters of its time in heavy() and one quarter in light()."""
    return spawn(workload("split.c"), 10**7).pid


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    return build_package(tmp_path_factory.mktemp("package"))


@pytest.fixture
def unprivileged():
    """Words to put before a command, so that it can sample only the processes that were started likewise."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid=2")
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
