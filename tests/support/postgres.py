"""Debian's PostgreSQL, with pgbench's tables. It refuses to run as root, so it runs as nobody."""
from pathlib import Path

import pytest

from support.programs import run

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


def postgres_programs():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not folders:
        pytest.skip("needs postgresql")
    return folders[-1].parent


def make_cluster(folder):
    """The user nobody must be able to make `folder`."""
    run(*AS_NOBODY, postgres_programs() / "initdb", "--no-sync", "--auth=trust", "--username=shop",
        "--locale=C", "--wal-segsize=1", folder, cwd="/")
