"""Large programs with DWARF, and the peers that the long tests and the benchmark compare with."""
import os
import random
import re
import shutil
from pathlib import Path

from support.paths import CACHE
from support.programs import locked, run

CRATES = Path("/usr/share/cargo/registry")
GOOGLETEST = Path("/usr/src/googletest")
GIMLI_MANIFEST = """
[package]
name = "gimli-addr2line"
version = "0.19.0"

[dependencies]
addr2line = "0.19"
clap = "3"
fallible-iterator = "0.2"
gimli = "0.27"
memmap2 = "0.5"
object = { version = "0.30", default-features = false, features = ["read"] }
typed-arena = "2"

[profile.release]
debug = true
"""


def cached(name, build):
    """Returns a folder that build(folder) has filled, now or in an earlier run."""
    folder = CACHE / "dwarf" / name
    with locked(folder):
        if not (folder / ".done").exists():
            build(folder)
            (folder / ".done").touch()
    return folder


def gimli():
    """gimli's example addr2line, from Debian's crates. It has debug data, so it is the Rust input too."""
    def build(folder):
        (folder / "src").mkdir(exist_ok=True)
        shutil.copy(next(CRATES.glob("addr2line-*/examples/addr2line.rs")), folder / "src/main.rs")
        (folder / "Cargo.toml").write_text(GIMLI_MANIFEST)
        run("cargo", "build", "--release", "--offline", "--config", 'source.crates-io.replace-with="debian"',
            "--config", f'source.debian.directory="{CRATES}"', cwd=folder, timeout=1800)

    return cached("gimli", build) / "target/release/gimli-addr2line"


def clang_program():
    """GoogleTest and GoogleMock with some of their own tests: heavy use of templates, and no aranges."""
    def build(folder):
        parts = [GOOGLETEST / "googletest", GOOGLETEST / "googlemock"]
        includes = [f"-I{part / below}" for part in parts for below in (".", "include")]
        sources = [*parts[0].glob("src/gtest*.cc"), *parts[1].glob("src/gmock*.cc"),
                   parts[1] / "test/gmock-nice-strict_test.cc", parts[1] / "test/gmock-cardinalities_test.cc"]
        sources = [source for source in sorted(sources) if not re.search("-all|gtest_main", source.name)]
        run("clang++", "-O2", "-g", "-pthread", *includes, *sources, "-o", folder / "gmock", timeout=1800)

    return cached("clang", build) / "gmock"


def debug_package(package):
    """The /usr/lib/debug of a kernel's debug package, unpacked with just one of its modules."""
    def build(folder):
        run("apt-get", "download", package, cwd=folder, timeout=1800)
        archive, = folder.glob("*.deb")
        run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x --wildcards "$@"', archive,
            "*/boot/vmlinux-*", "*/nf_tables.ko", cwd=folder, timeout=1800)
        archive.unlink()

    return cached(package, build) / "usr/lib/debug"


def cloud_vmlinux():
    words = run("apt-cache", "depends", "linux-image-cloud-amd64-dbg").stdout.split()
    return next(debug_package(words[words.index("Depends:") + 1]).glob("boot/vmlinux-*"))


PROGRAMS = {
    "python3.11d": lambda: Path("/usr/bin/python3.11d"),
    "clang": clang_program,
    "rust": gimli,
    "vmlinux": cloud_vmlinux,
}


def functions(program):
    """The start, size and name of each function in the symbol table."""
    rows = (line.split() for line in run("nm", "-S", "--defined-only", program).stdout.splitlines())
    return [(int(row[0], 16), int(row[1], 16), row[3]) for row in rows if len(row) == 4 and row[2] in "tTW"]


def random_addresses(program, count, seed=1):
    """Every byte of every function is as likely as any other."""
    spans = sorted({(start, size) for start, size, _ in functions(program)})
    generator = random.Random(seed)
    chosen = generator.choices(spans, weights=[size for _, size in spans], k=count)
    return [start + generator.randrange(size) for start, size in chosen]


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def chains(tool, program, addresses, *flags, **options):
    """For each address, a list of (function, file, line) from an addr2line, innermost first.

    What the tools merely spell differently is evened out: unknown lines, dots in paths and clone suffixes.
    """
    output = run(tool, "-a", "-f", "-i", *flags, "-e", program, input=as_input(addresses), **options).stdout
    answers = []
    for answer in re.split(r"^0x[0-9a-f]+\n", output, flags=re.MULTILINE)[1:]:
        lines = answer.splitlines()
        answers.append([frame(name, place) for name, place in zip(lines[::2], lines[1::2])])
    assert len(answers) == len(addresses)
    return answers


def frame(name, place):
    file, line = re.sub(r" \(discriminator \d+\)$", "", place).rsplit(":", 1)
    name = re.sub(r"(\.(constprop|isra|part|cold|lto_priv|llvm|localalias)(\.\d+)?|\.\d+)+$", "", name)
    return name, os.path.normpath(file), int(line.replace("?", "0"))
