"""Java frames, from JVMs that were given no flag for the profiler's sake."""
import os
import re
import signal
import subprocess
from collections import Counter

import pytest

from support.daemon import Daemon
from support.folded import Folded
from support.java import SOURCES, build_jni_library, find_jdk, java_command, unpack_compiler
from support.programs import run, wait_until
from support.recording import ENDLESS, process_cpu_seconds

long = pytest.mark.long
every_jdk = pytest.mark.parametrize("jdk", [17, pytest.param(21, marks=long), pytest.param(25, marks=long)])
ROOT = ["start_thread", "JavaMain", "JavaCalls::call_helper", "call_stub"]
CHAIN = [f"demo.Split.{name}" for name in ["main", "outer", "middle"]]


def plain(folded):
    """Without the suffixes, which change as the JIT inlines."""
    result = Folded({})
    for stack, count in folded.stacks.items():
        result.stacks[tuple(re.sub(r"_\[[ij]\]$", "", frame) for frame in stack)] += count
    return result


def in_a_row(folded, *frames):
    return folded.where(lambda stack: ";".join(["", *frames, ""]) in ";".join(["", *stack, ""]))


def start_java(spawn, *command):
    java = spawn(*command, stdout=subprocess.PIPE)
    assert java.stdout.readline() == b"ready\n"
    return java


def assert_split(folded):
    """Of all the process's samples, the JIT's own included."""
    folded = plain(folded)
    heavy, light = (in_a_row(folded.through(*ROOT), "call_stub", *CHAIN, f"demo.Split.{name}").total
                    for name in ["heavy", "light"])
    print(f"{heavy} + {light} of {folded.total} samples show the chain")
    assert heavy + light > 0.9 * folded.total, folded
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.07)


@every_jdk
def test_chain_and_split_while_the_jit_inlines_and_recompiles(record, spawn, jdk):
    java = start_java(spawn, *java_command(jdk, "Split", 2500))
    folded = record("-p", java.pid).folded
    assert_split(folded)
    assert {"demo.Split.heavy_[j]", "demo.Split.heavy_[i]"} <= folded.frames


def record_ordinary(start_recording, spawn, jdk, program, *flags, milliseconds=1000):
    """The main thread's stacks, once the JIT has settled. A JVM that exits could truncate the last ones."""
    command = java_command(jdk, "Ordinary", program, milliseconds, ENDLESS, flags=["-Xbatch", *flags])
    java = start_java(spawn, *command)
    recorder = start_recording("-F", 1999, "-p", java.pid)
    enough = process_cpu_seconds(java.pid) + milliseconds / 1000
    wait_until(lambda: process_cpu_seconds(java.pid) >= enough, "enough samples")
    recorder.send_signal(signal.SIGINT)
    folded = plain(recorder.finish().folded)
    java.kill()
    return folded.where(lambda stack: "JavaMain" in stack or "[truncated]" in stack)


def method_shares(folded):
    shares = Counter()
    for stack, count in folded.stacks.items():
        # Lambdas are numbered as they are made. The clock is a system call, whose cost follows the load.
        shares.update({frame: count / folded.total for frame in stack
                       if frame.startswith(("java.", "demo.")) and "$$Lambda" not in frame
                       and not frame.startswith("demo.Clock.")})
    return shares


def test_a_tree_of_strings_is_whole_and_its_cold_code_gets_no_blame(start_recording, spawn):
    folded = record_ordinary(start_recording, spawn, 17, "tree", milliseconds=700)
    assert folded.share(*ROOT, "demo.Ordinary.tree") > 0.97, folded
    assert folded.share("java.util.TreeMap.merge") > 0.5, folded
    assert folded.share("java.util.TreeMap.fixAfterInsertion") < 0.15, folded


@long
@pytest.mark.parametrize("jdk", [17, 21, 25])
@pytest.mark.parametrize("program, collector, bound", [
    ("tree", "G1", 0.05), ("regex", "G1", 0.06), ("loop", "Serial", 0.05), ("intrinsics", "G1", 0.1),
    ("collections", "G1", 0.18), ("collections", "Z", 0.18), ("streams", "G1", 0.18)])
def test_no_method_gets_more_than_the_jit_would_record(start_recording, spawn, jdk, program, collector,
                                                       bound):
    """Two runs inline differently, and the JIT's records err too. The saved samples have the exact cases."""
    flags = [f"-XX:+Use{collector}GC", "-Xmx128m"]
    ours = record_ordinary(start_recording, spawn, jdk, program, *flags)
    exact = record_ordinary(start_recording, spawn, jdk, program, *flags,
                            "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")
    shares = method_shares(ours)
    shares.subtract(method_shares(exact))
    if (jdk, program) == (25, "tree"):
        # Its own records put an inlined merge's String.compareTo outside it. See java25-hot-loop.stack.
        del shares["java.util.TreeMap.merge"]
    if program == "streams":
        # The filter takes 3% when it is timed alone. The JIT's records can give it 25%, from later stages.
        misplaced = max(exact.share("java.lang.String.endsWith") - 0.03, 0)
        shares.subtract({method: misplaced for method in shares if method.startswith("java.util.stream.")})
    [(method, excess)] = shares.most_common(1)
    print(f"{ours.share(*ROOT):.1%} are whole, and {method} has the most in excess: {excess:.1%}")
    assert min(ours.share(*ROOT), exact.share(*ROOT)) > 0.98
    assert excess < bound


@every_jdk
def test_through_jni_and_into_the_kernel(record, as_root, jdk):
    folded = plain(record(*java_command(jdk, "Crossing", build_jni_library(), 700)).folded)
    below = folded.through("Java_demo_Crossing_down")
    way_in = [f"demo.Crossing.{name}" for name in ["main", "cross", "down"]]
    assert in_a_row(below.through(*ROOT), *way_in, "Java_demo_Crossing_down").total > 0.8 * below.total
    assert in_a_row(below, "call_stub", "demo.Crossing.up").count(*way_in, "jni_CallStaticVoidMethod") > 10
    assert below.count(*way_in, "into_kernel", "do_syscall_64_[k]") > 10


@pytest.mark.parametrize("version, cause", [(99, "not read in JDK 99"), (21, "missing or implausible")])
def test_an_unknown_jvm_keeps_its_native_frames(record, spawn, workload, version, cause):
    jvm = spawn(workload("java/false_jvm.c", "-rdynamic", name="libjvm.so"), version)
    recording = record("-p", jvm.pid, "-d", 0.5)
    assert recording.folded.share("main", "[unknown]_[j]", "native_work") > 0.5
    assert cause in recording.stderr and "Compiler.perfmap" in recording.stderr


@long
@every_jdk
@pytest.mark.parametrize("mode", ["-Xint", "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"])
def test_lines_in_each_kind_of_code(record, spawn, jdk, mode):
    source = (SOURCES / "demo/Split.java").read_text().splitlines()
    line = {text.split("// ")[-1]: number for number, text in enumerate(source, 1)}
    frames = [f"demo.Split.{name} (Split.java:{line[comment]})" for name, comment in [
        ("main", "calls outer"), ("outer", "calls middle"), ("middle", "calls heavy"),
        ("heavy", "heavy's loop")]]
    java = start_java(spawn, *java_command(jdk, "Split", 1000, flags=[mode]))
    folded = plain(record("--lines", "-p", java.pid).folded)
    assert in_a_row(folded, *frames).total > 0.55 * folded.total, folded


@long
@every_jdk
@pytest.mark.parametrize("kind", ["--off-cpu", "--wall"])
def test_a_waiting_stack_is_the_one_that_jstack_shows(record, spawn, as_root, jdk, kind):
    java = start_java(spawn, *java_command(jdk, "Sleeper", flags=["-XX:+UnlockDiagnosticVMOptions",
                                                                  "-XX:+ShowHiddenFrames"]))
    folded = plain(record(kind, "--lines", "-p", java.pid, "-d", 1).folded)
    main = folded.where(lambda stack: any(frame.startswith("JavaMain") for frame in stack))
    stack = main.stacks.most_common(1)[0][0]
    ours = [frame for frame in stack[stack.index("call_stub") + 1:] if re.match(r"[a-z]+\.", frame)]
    dump = run(find_jdk(jdk) / "bin/jstack", java.pid).stdout.split('"main"')[1].split("\n\n")[0]
    theirs = [re.sub(r"/0x\w+", "", name) + (f" ({place})" if place else "")
              for name, place in re.findall(r"\tat (\S+)\(.*?(\w+\.java:\d+)?\)", dump)][::-1]
    assert len(theirs) > 15
    assert [frame if ":" in other else frame.split()[0] for frame, other in zip(ours, theirs)] == theirs


def calls_in(folded):
    """The calls in javac's own code: the caller's file and line, the callee, and the samples."""
    pattern = re.compile(r"(com\.sun\.tools\.javac\.[\w.]+)\.[\w$]+\.([\w$<>]+) \((\w+\.java):(\d+)\)")
    for stack, count in folded.stacks.items():
        frames = [pattern.fullmatch(frame) for frame in stack]
        for caller, callee in zip(frames, frames[1:]):
            # The others are constructors, lambdas and bridges.
            if caller and callee and re.fullmatch(r"\w+", callee[2]) and caller[2] != callee[2]:
                yield f"{caller[1].replace('.', '/')}/{caller[3]}", int(caller[4]), callee[2], count


@long
@every_jdk
def test_javac_compiling_itself(record, tmp_path, jdk):
    arguments = unpack_compiler(jdk, tmp_path)
    folded = plain(record("--lines", find_jdk(jdk) / "bin/javac", *arguments, timeout=500).folded)
    java = folded.where(lambda stack: any(frame.startswith(("com.sun.", "java.", "[")) for frame in stack))
    whole = java.where(lambda stack: not {"[truncated]", "[unknown]"} & set(stack))
    print(f"{whole.total} of {java.total} Java stacks are complete and named, in {folded.total} samples")
    assert java.total > 1000 and whole.total > 0.9 * java.total

    # A wrong name or line, or a skipped frame, shows as a call that the source does not have.
    sources = {str(path.relative_to(tmp_path / "jdk.compiler")): path.read_text().splitlines()
               for path in tmp_path.glob("jdk.compiler/**/*.java")}
    implied = ["iterator", "next", "hasNext"]
    calls = [call for call in calls_in(whole) if call[0] in sources and call[2] not in implied]
    false = [(file, line, callee, count) for file, line, callee, count in calls
             if callee not in " ".join(sources[file][max(line - 4, 0):line + 3])]
    print(f"{sum(call[3] for call in false)} of {sum(call[3] for call in calls)} calls are not in the source",
          sorted(set(call[:3] for call in false))[:30])
    assert len(calls) > 10000 and sum(call[3] for call in false) < 0.01 * whole.total


@long
@every_jdk
@pytest.mark.parametrize("lifetime", [10, 400])
def test_unloaded_classes_lend_no_name_to_others(record, jdk, lifetime):
    recording = record(*java_command(jdk, "Churn", 2000, lifetime, flags=["-Xmx64m"]))
    numbers = {"even": [], "odd": []}
    for stack, count in plain(recording.folded).stacks.items():
        if found := re.search(r"Churn\.(even|odd);.*Plugin(\d+)\.applyAsLong", ";".join(stack)):
            numbers[found[1]] += [int(found[2])] * count
    assert {number % 2 for number in numbers["even"]} <= {0}
    assert {number % 2 for number in numbers["odd"]} <= {1}
    if lifetime > 100:
        assert min(map(len, numbers.values())) > 100 and len({*numbers["even"], *numbers["odd"]}) >= 4
    else:
        assert "their code had changed or gone" in recording.stderr


@long
@pytest.mark.parametrize("collector", ["Serial", "Parallel", "Z", "Shenandoah"])
def test_other_collectors(record, collector):
    flags = [f"-XX:+Use{collector}GC", "-Xmx64m"]
    folded = plain(record(*java_command(17, "Churn", 1200, 400, flags=flags)).folded)
    assert folded.through("demo.Churn.run").share(*ROOT, "demo.Churn.main") > 0.9


@long
def test_a_jvm_that_is_killed(start_recording, spawn):
    java = start_java(spawn, *java_command(17, "Split", ENDLESS))
    recorder = start_recording("-p", java.pid)
    started = process_cpu_seconds(java.pid)
    wait_until(lambda: process_cpu_seconds(java.pid) > started + 1, "samples")
    java.send_signal(signal.SIGKILL)
    assert plain(recorder.finish().folded).share(*CHAIN) > 0.7


@long
@every_jdk
def test_damaged_memory_does_no_harm(record, workload, jdk):
    environment = {**os.environ, "LD_PRELOAD": str(workload("java/damage_reads.c", "-shared", "-fPIC")),
                   "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    recording = record(find_jdk(jdk) / "bin/javac", "-d", ".", *SOURCES.glob("demo/*.java"), env=environment)
    assert recording.folded.count("com.sun.tools.javac.Main.main_[j]") and "have no name" in recording.stderr


@long
def test_another_users_jvm_in_a_container(record, as_root):
    java, _, classes, *rest = java_command(17, "Split", 1500)
    script = f"""mount -t tmpfs none /mnt; cp -r "$0" /mnt/classes; mount -t tmpfs none /tmp; cd /
        setpriv --reuid=nobody --regid=nogroup --clear-groups {java} -cp /mnt/classes "$@" """
    recording = record("unshare", "--pid", "--mount-proc", "--fork", "sh", "-ec", script, classes, *rest)
    assert plain(recording.folded).share(*ROOT, *CHAIN) > 0.7


@long
@pytest.mark.parametrize("kind", [["--heap", "--heap-interval", 1, "--value", "alloc_space"],
                                  ["-e", "page-faults"]])
def test_other_kinds(record, spawn, as_root, kind):
    java = spawn(*java_command(17, "Churn", ENDLESS, 100))
    wait_until(lambda: process_cpu_seconds(java.pid) > 0.5, "the JVM to start")
    folded = plain(record(*kind, "-p", java.pid, "-d", 3).folded)
    assert folded.count(*ROOT, "demo.Churn.main")


@long
def test_the_daemon(spawn, tmp_path, can_sample):
    java = start_java(spawn, *java_command(17, "Split", ENDLESS))
    with Daemon(tmp_path / "state", "-p", java.pid, "-F", 499) as daemon:
        daemon.wait_for_samples(1000)
        assert_split(daemon.folded("since=10m"))
