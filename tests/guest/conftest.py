"""Each kind of guest boots once and serves every test, so a test must undo what it changes.

pytest's temporary folder is shared with the guest: `tmp_path` is the same folder on both sides.
"""
import pytest

from support.guest import Guest
from support.recording import OUTPUTS, Recording


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    with Guest(tmp_path_factory.getbasetemp()) as machine:
        yield machine


@pytest.fixture(scope="session")
def systemd_guest(tmp_path_factory):
    with Guest(tmp_path_factory.getbasetemp(), systemd=True) as machine:
        yield machine


@pytest.fixture
def record(guest, tmp_path):
    """record(script) runs a script in which $record is `smolder record` with outputs for a Recording."""
    def run(script, machine=guest):
        result = machine.run(f"""
            cd "$(mktemp -d)"; chmod 777 .
            record="smolder record {' '.join(OUTPUTS)}"
            {script}
            cp out.* '{tmp_path}'
        """)
        return Recording(tmp_path, result.stderr)
    return run


@pytest.fixture(scope="session")
def workloads(guest, workload):
    for source in ("split.c", "lives.c", "stacks.c", "bpf_spin.c"):
        guest.install(workload(source))


@pytest.fixture
def sysctl(guest):
    """sysctl(name, value) changes a setting of the guest until the test ends."""
    saved = {}

    def change(name, value):
        saved.setdefault(name, guest.run(f"sysctl -n {name}; sysctl -qw {name}={value}").stdout.strip())

    yield change
    for name, value in saved.items():
        guest.run(f"sysctl -qw {name}={value}")
