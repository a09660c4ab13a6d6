"""Each kind of guest boots once and serves every test, so a test must undo what it changes.

pytest's temporary folder is shared with the guest: `tmp_path` is the same folder on both sides.
"""
import pytest

from support.guest import Guest


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    with Guest(tmp_path_factory.getbasetemp()) as machine:
        yield machine


@pytest.fixture(scope="session")
def systemd_guest(tmp_path_factory):
    with Guest(tmp_path_factory.getbasetemp(), systemd=True) as machine:
        yield machine
