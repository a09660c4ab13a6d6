"""These tests run in an emulated arm64 guest. `scripts/cross-arm64 --test` builds what they need."""
import shlex
import socket

import pytest

from support.guest import Guest, Machine
from support.paths import BIN, BUILD
from support.programs import build_workload
from support.recording import OUTPUTS, Recording

# Signing with the real cipher is very slow under emulation.
EMULATOR = ["qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on,sve128=on",
            "-smp", "2", "-m", "1024"]
COMPILERS = {"gcc": ["aarch64-linux-gnu-gcc"], "clang": ["clang", "--target=aarch64-linux-gnu"]}


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    root, shared = BUILD / "root", tmp_path_factory.getbasetemp()
    assert root.exists(), "run these tests with scripts/cross-arm64 --test"
    emulator = [*EMULATOR, "-monitor", f"unix:{shared / 'monitor'},server=on,wait=off"]
    with Guest(shared, machine=Machine(emulator, "ttyAMA0", root, root, root / "bin/busybox")) as booted:
        for program in BIN.iterdir():
            booted.install(program)
        yield booted


@pytest.fixture
def every_instruction(guest):
    """QEMU takes interrupts only between blocks of code. With blocks of one, samples fall anywhere."""
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.settimeout(60)
        monitor.connect(str(guest.shared / "monitor"))

        def command(line):
            monitor.sendall(line)
            reply = b""
            while not reply.endswith(b"(qemu) "):
                reply += monitor.recv(1)
            assert b"unknown command" not in reply

        command(b"")
        command(b"singlestep on\n")
        yield
        command(b"singlestep off\n")


@pytest.fixture
def workload(guest):
    """workload("split.c", *flags) cross-compiles a program, installs it and returns its name."""
    def build(source, *flags, compiler="gcc", name=None):
        program, *target = COMPILERS[compiler]
        return guest.install(build_workload(source, *target, *flags, compiler=program, name=name))
    return build


@pytest.fixture
def record(guest, tmp_path):
    """record(*arguments) runs `smolder record` to its end, and returns the Recording."""
    def run(*arguments):
        command = shlex.join(["smolder", "record", "-F", "199", *OUTPUTS, *map(str, arguments)])
        return Recording(tmp_path, guest.run(command, cwd=tmp_path).stderr)
    return run
