"""Code that has no .eh_frame: .debug_frame, musl, and 32-bit programs."""
import re
import shutil

import pytest

from support.daemon import Daemon
from support.folded import Folded
from support.programs import run, wait_until

long = pytest.mark.long
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
FRAME_POINTERS = [*NO_TABLES, "-fno-omit-frame-pointer"]
PLACES = [("main", "sorts", "compare"), ("in_thread", "sorts", "compare"), ("main", "formats", "snprintf"),
          ("main", "raises", "raise", "handler"), ("exit", "at_exit")]
OWN_CHAINS = re.compile(r"(main|in_thread)(;sorts(;compare)?|;sleeps)?|main;formats|main;raises(;handler)?|"
                        r"at_exit|")
OWN = {"main", "in_thread", "sorts", "compare", "sleeps", "formats", "raises", "handler", "at_exit"}


def assert_whole(recording):
    """For in_libc.c: each way through the library reaches a root, and no stack skips a caller."""
    folded = recording.folded.under("in_libc")
    assert folded.share("[truncated]") < 0.02
    whole = folded.where(lambda stack: "[truncated]" not in stack)
    for place in PLACES:
        assert whole.count(*place) > 0, place
    for stack in whole.stacks:
        assert OWN_CHAINS.fullmatch(";".join(frame for frame in stack if frame in OWN)), stack
    assert whole.through("main").under("in_libc", "_start").total == whole.count("main")
    assert len({stack[1] for stack in whole.through("in_thread").stacks}) == 1


@pytest.fixture
def tables_apart(workload, tmp_path):
    """Returns a stripped program and its debug file."""
    def build(*flags):
        program, debug = tmp_path / "frames_apart", tmp_path / "frames_apart.debug"
        shutil.copy(workload("frames_apart.c", "-g", *NO_TABLES, *flags), program)
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
        run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program)
        return program, debug
    return build


def reaches_root(recording):
    spinning = recording.folded.through("spin")
    return spinning.share("_start", "main", "spin")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-gz"]), ("gcc", ["-Wl,--compress-debug-sections=zlib-gnu"]),
    ("gcc", ["-Wl,--compress-debug-sections=zstd", "-no-pie"]), ("clang", ["-gdwarf-5"]),
    ("clang", ["-gdwarf64", "-fuse-ld=lld"]),
])
def test_debug_frame_in_the_program(record, workload, compiler, flags):
    assert reaches_root(record(workload("frames_apart.c", "-g", *NO_TABLES, *flags, compiler=compiler))) == 1


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_debug_frame_by_debug_link(record, tables_apart, flags):
    assert reaches_root(record(tables_apart(*flags)[0])) == 1


def test_debug_frame_beyond_the_limit_is_not_said_to_be_missing(record, workload, tmp_path):
    program, section = tmp_path / "frames_apart", tmp_path / "section"
    section.write_bytes(bytes(9 << 20))
    run("objcopy", f"--update-section=.debug_frame={section}", workload("frames_apart.c", "-g", *NO_TABLES),
        program)
    report = record(program).stderr
    assert "reads 8 MiB a file" in report
    assert "no unwind tables" not in report


def place_by_build_id(program, debug, folder):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    place = folder / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    place.parent.mkdir(parents=True)
    debug.rename(place)


def test_debug_frame_by_build_id(record, tables_apart, tmp_path):
    program, debug = tables_apart()
    place_by_build_id(program, debug, tmp_path / "symbols")
    assert reaches_root(record(program)) == 0
    assert reaches_root(record("--debug-dir", tmp_path / "symbols", program)) == 1


def test_debug_frame_inside_a_container(record, tables_apart, tmp_path, as_root):
    program, debug = tables_apart("-static")
    place_by_build_id(program, debug, tmp_path / "usr/lib/debug")
    assert reaches_root(record("chroot", tmp_path, "/frames_apart", 300)) == 1


def test_debug_frame_of_another_build_is_not_used(record, tables_apart, workload):
    program, debug = tables_apart()
    shutil.copy(workload("frames_apart.c", "-g", *NO_TABLES, "-Wl,--build-id=0x1234"), debug)
    assert reaches_root(record(program)) == 0


@long
@pytest.mark.parametrize("capture", ["bpf", "perf"])
@pytest.mark.parametrize("flags", [[], ["-static"], ["-static", "-Os", *NO_TABLES], FRAME_POINTERS])
def test_musl(record, workload, as_root, flags, capture):
    assert_whole(record("--capture", capture, workload("in_libc.c", *flags, compiler="musl-gcc")))


@long
def test_musl_stripped_and_static(record, workload):
    assert record(workload("in_libc.c", "-static", "-s", compiler="musl-gcc")).complete > 0.98


@long
def test_musls_nameless_functions_do_not_take_the_name_of_assembly_before_them(record, workload):
    folded = record(workload("in_libc.c", compiler="musl-gcc")).folded
    assert folded.count("memcpy") > 0
    assert folded.count("memset", "in_thread") == folded.count("setjmp") == 0


@pytest.mark.parametrize("flags", [[], FRAME_POINTERS])
def test_32_bit_without_a_library(record, workload, spawn, flags):
    program = spawn(workload("bare_32.c", "-m32", "-nostdlib", "-static", *flags))
    folded = record("-p", program.pid, "-d", "200ms").folded.through("leaf")
    assert folded.share("_start", "realigned", "leaf") == 1


@long
@pytest.mark.parametrize("capture", ["bpf", "perf"])
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-static"]), ("gcc", FRAME_POINTERS), ("gcc", ["-g", *NO_TABLES]),
    ("clang", [*FRAME_POINTERS, "-momit-leaf-frame-pointer"]),
])
def test_32_bit(record, workload, as_root, compiler, flags, capture):
    assert_whole(record("--capture", capture, workload("in_libc.c", "-m32", *flags, compiler=compiler)))


@long
def test_32_bit_by_the_kernels_chain(record, workload):
    program = workload("split.c", "-m32", "-O0", *FRAME_POINTERS)
    folded = record("--call-graph", "fp", program, 300).folded
    assert folded.share("_start", "main", "work") > 0.9


@long
@pytest.mark.parametrize("compiler, flags", [("musl-gcc", []), ("gcc", ["-m32"])])
def test_waits(record, workload, as_root, compiler, flags):
    folded = record("--off-cpu", workload("in_libc.c", *flags, compiler=compiler), 50).folded
    whole = folded.where(lambda stack: "[truncated]" not in stack)
    assert whole.count("_start", "main", "sleeps", "nanosleep") > 45_000
    assert whole.count("in_thread", "sleeps", "nanosleep") > 45_000


@long
@pytest.mark.parametrize("compiler, flags", [("musl-gcc", []), ("gcc", ["-m32"])])
def test_the_daemons_looks_at_waiting_threads(workload, spawn, tmp_path, as_root, compiler, flags):
    program = spawn(workload("in_libc.c", *flags, compiler=compiler), 60_000)
    with Daemon(tmp_path / "state", "-p", program.pid, "--waits", 20, "--window", "500ms") as daemon:
        def joining():
            reply = daemon.get("/v1/profile?format=folded&kind=off-cpu", status=None)
            return Folded.parse(reply.text if reply.status == 200 else "").count("_start", "main")

        wait_until(joining, "a whole stack of the main thread", timeout=20)


@pytest.mark.parametrize("flags", [[], ["-nostartfiles"], ["-nodefaultlibs"]])
def test_a_librarys_entry_point_is_no_root(record, workload, flags):
    """Older linkers give every library one, in the C runtime's functions, which have no tables."""
    library = workload("bare_library.c", "-shared", "-fPIC", "-Wl,--entry=work", *flags)
    working = record(workload("lives.c"), "plugins", 200, library).folded.through("spin")
    assert working.share("_start", "main", "plugins", "work", "spin") == 1
