"""The inlines workload, and what an addr2line should say about it."""
import re
import shutil

from support.dwarf_inputs import chains, functions
from support.paths import BIN, WORKLOADS
from support.programs import build_workload, run

ADDR2LINE = BIN / "smolder-addr2line"
SOURCES = [WORKLOADS / "inlines.c", WORKLOADS / "inlines_other.c"]


def build(folder, command, name="program"):
    """Compiles in `folder`, where any .dwo files end up too."""
    run(*command.split(), "-O2", "-g", "-Wl,--build-id", *SOURCES, "-o", name, cwd=folder)
    return folder / name


def shared_build():
    return build_workload("inlines.c", "-g", "-Wl,--build-id", SOURCES[1])


def copy_to(folder):
    return shutil.copy(shared_build(), folder / "program")


def call_site(program):
    """The address of the call from outer() to landmark()."""
    name = min((name for *_, name in functions(program) if re.search(r"(^|\d)outer", name)), key=len)
    listing = run("objdump", f"--disassemble={name}", program).stdout
    return int(re.search(r"(\w+):.*\scall +(\*|.*landmark)", listing)[1], 16)


def expected_chain(sources=("inlines.h", "inlines.h", "inlines.c")):
    def line_in(source, function):
        lines = (WORKLOADS / source).read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if f"/* in {function} */" in line)

    return [(function, str(WORKLOADS / source), line_in(source, function))
            for function, source in zip(["inner", "middle", "outer"], sources)]


def chain_at(program, address, *flags, **options):
    """Smolder's answer, with bare function names."""
    chain, = chains(ADDR2LINE, program, [address], "-C", *flags, **options)
    return [(re.sub(r"^\w+::|\(.*", "", name), file, line) for name, file, line in chain]


def own_addresses(program):
    """Every byte of the workload's functions."""
    return [address for start, size, name in functions(program)
            if re.search("outer|landmark|other_unit|^main", name) for address in range(start, start + size)]


def split_off_debug(program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def build_id_path(program):
    return f".build-id/{build_id(program)[:2]}/{build_id(program)[2:]}.debug"


def sections(program):
    """Each section's offset and size in the file, by name."""
    rows = re.findall(r"\] (\S+) +\w+ +\w{16} (\w+) (\w+)", run("readelf", "-SW", program).stdout)
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}
