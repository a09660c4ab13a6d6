"""smolder addr2line as a drop-in for GNU's, alone and under its real clients."""
import os
import re
import subprocess

import pytest

from support import inlines
from support.dwarf_inputs import as_input
from support.inlines import ADDR2LINE
from support.programs import run
from support.recording import assert_explains

ODD_QUERIES = ["0", "ffffffffffffffff", ",", "", "nonsense", "outer", "outer+0x10", "  0X1", "_fini",
               "frame_dummy", "9" * 40]


def same_as_gnu(*arguments, **options):
    ours = run(ADDR2LINE, *arguments, **options).stdout
    assert ours == run("addr2line", *arguments, **options).stdout
    return ours


@pytest.fixture
def tools(tmp_path):
    """A folder where Smolder goes by the name addr2line."""
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/addr2line").symlink_to(ADDR2LINE)
    return tmp_path / "tools"


@pytest.mark.parametrize("flags", [
    "", "-f", "-i", "-a", "-afi", "-aifp", "-ps", "-fCis", "--addr --func --inl", "--demangle=auto -f -R",
    "--addresses --functions --inlines --demangle --basenames --pretty-print"])
def test_output_is_gnus(flags):
    program = inlines.shared_build()
    queries = as_input(inlines.own_addresses(program)) + "\n".join(ODD_QUERIES)
    assert "inlines.h:" in same_as_gnu(*flags.split(), f"--exe={program}", input=queries)


def test_arguments_default_file_and_other_names(tmp_path, tools, smolder):
    inlines.copy_to(tmp_path).rename(tmp_path / "a.out")
    address = hex(inlines.call_site(tmp_path / "a.out"))
    answer = same_as_gnu(address, "-fi", address[2:], cwd=tmp_path)
    assert answer.splitlines()[::2] == ["inner", "middle", "outer"] * 2
    assert smolder("addr2line", "-fiea.out", address, address).stdout == answer
    assert run(tools / "addr2line", "-fi", address, address, cwd=tmp_path).stdout == answer


def test_arguments_from_a_file_and_help(tmp_path):
    (tmp_path / "arguments").write_text(f"-f -e '{inlines.shared_build()}'\nouter\n")
    assert same_as_gnu("@arguments", "main", cwd=tmp_path).splitlines()[::2] == ["outer", "main"]
    assert "--inlines" in run(ADDR2LINE, "-H").stdout == run(ADDR2LINE, "-h").stdout


def test_demangles_as_gnu_does(tmp_path):
    program = inlines.build(tmp_path, "g++ -x c++")
    assert "outer(totals*, int)" in same_as_gnu("-fC", "-e", program, "_Z5outerP6totalsi")
    assert "_Z5outer" in same_as_gnu("-f", "-e", program, "_Z5outerP6totalsi")


@pytest.mark.parametrize("compile_only", [[], ["-c"], ["-c", "-gz"]])
def test_section_offsets(tmp_path, compile_only):
    program = tmp_path / "object" if compile_only else inlines.shared_build()
    if compile_only:
        run("gcc", "-O2", "-g", *compile_only, inlines.SOURCES[1], "-o", program)
    offset = int(run("nm", program).stdout.split(" T other_unit")[0][-16:], 16)
    if not compile_only:
        offset -= inlines.sections(program)[".text"][0]
    queries = as_input([*range(offset, offset + 40), 1 << 30])
    assert "middle" in same_as_gnu("-afi", "-j", ".text", "-e", program, input=queries)


def test_a_32_bit_file(tmp_path):
    (tmp_path / "small.c").write_text("static inline int twice(int n) { return n * n + 2; }\n"
                                      "int work(int n) { return twice(n) * 7; }\n")
    run("gcc", "-m32", "-O2", "-g", "-nostdlib", "-shared", "small.c", "-o", "small", cwd=tmp_path)
    assert "twice" in same_as_gnu("-afi", "-e", tmp_path / "small", *(f"work+{i}" for i in range(12)))


def test_each_answer_is_flushed_before_the_next_question(spawn):
    program = inlines.shared_build()
    process = spawn(ADDR2LINE, "-f", "-e", program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    for question, answer in [(b"main\nout", b"main\n"), (b"er\n", b"outer\n"), (b",\n", b"??\n")]:
        process.stdin.write(question)
        assert process.stdout.readline() == answer
        process.stdout.readline()
    process.stdin.close()
    assert process.wait() == 0


def test_odd_lines_get_one_answer_each():
    text = "main\r\n" + "z" * 200_000 + "\n\0\n\ufeff\nouter"
    output = run(ADDR2LINE, "-f", "-e", inlines.shared_build(), input=text).stdout
    assert output.splitlines()[::2] == ["main", "??", "??", "??", "outer"]


@pytest.mark.parametrize("arguments, status, message", [
    (["-e", "missing"], 1, "cannot read missing"),
    (["-e", __file__], 1, "not a little-endian ELF file"),
    (["-e", ADDR2LINE, "-j", ".none"], 1, "no section .none"),
    (["-e", ADDR2LINE, "--debug-dir", "missing"], 1, "--debug-dir missing"),
    (["-x"], 2, "unknown option -x")])
def test_bad_input(smolder, arguments, status, message):
    assert_explains(smolder("addr2line", *arguments, "0", status=status).stderr, message)


def test_a_file_truncated_between_questions(tmp_path, spawn):
    program = inlines.copy_to(tmp_path)
    process = spawn(ADDR2LINE, "-e", program, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE, bufsize=0)
    process.stdin.write(b"0\n")
    assert process.stdout.readline() == b"??:0\n"
    address = inlines.call_site(program)
    os.truncate(program, 0)
    _, errors = process.communicate(b"%x\n" % address)
    assert process.returncode == 1
    assert_explains(errors.decode(), "truncated")


def test_jeprof_gives_the_same_frames(tmp_path):
    program = inlines.copy_to(tmp_path)
    run(program, 30, cwd=tmp_path, env={"LD_PRELOAD": "libjemalloc.so.2",
                                        "MALLOC_CONF": "prof:true,prof_final:true,lg_prof_sample:0"})
    dump, = tmp_path.glob("jeprof.*.heap")

    def report(*flags):
        return sorted(run("jeprof", *flags, "--collapsed", program, dump).stdout.splitlines())

    ours = report(f"--tools=addr2line:{ADDR2LINE},/usr/bin/")
    assert any(re.search("outer.*;middle.*;inner.*;landmark", line) for line in ours), ours
    assert ours == report()


def test_perf_gives_the_same_frames(tmp_path, tools, can_sample):
    program = inlines.copy_to(tmp_path)
    run("perf", "record", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 499,
        "--call-graph", "dwarf", "--user-callchains", "-o", "perf.data", program, 100, cwd=tmp_path)

    def script(path):
        return run("perf", "script", "-i", "perf.data", "--inline", "-F", "ip,sym,dso,srcline", cwd=tmp_path,
                   env={"PATH": path + os.environ["PATH"], "HOME": str(tmp_path)}).stdout

    (tools / "addr2line").unlink()
    (tools / "addr2line").write_text(f'#!/bin/sh\ntouch {tmp_path}/used\nexec {ADDR2LINE} "$@"\n')
    (tools / "addr2line").chmod(0o755)
    ours = script(f"{tools}:")
    assert (tmp_path / "used").exists() and re.search(r"middle\s+inlines.h:\d+ \(inlined\)", ours), ours
    # GNU addr2line 2.40 names the wrong file for some lines of libc, so only the program's are compared.
    theirs = script("")
    for pattern in [r"\t +\w+ .*", r"inlines.*:\d+.*"]:
        assert re.findall(pattern, ours) == re.findall(pattern, theirs)
