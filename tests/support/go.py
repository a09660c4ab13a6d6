"""The Go toolchains that tests use, and the programs of tests/workloads/go."""
import hashlib
import os

from support.conda import conda_prefix
from support.paths import BUILD, CACHE, WORKLOADS
from support.programs import locked, run

SOURCES = WORKLOADS / "go"
DEBIAN = "debian"
TOO_OLD = "1.17"


def run_go(version, *arguments, **options):
    environment = {**os.environ, "GOCACHE": str(CACHE / "go-build"), "GOTOOLCHAIN": "local", "GOFLAGS": "",
                   "CGO_ENABLED": "1", "CC": "gcc", "CXX": "g++"}
    program = "go"
    if version != DEBIAN:
        # Its dependencies are a C compiler, and Debian's serves.
        root = conda_prefix(f"go={version}", flags=["--no-deps"]) / "go"
        program, environment["GOROOT"] = root.parent / "bin/go", str(root)
    return run(program, *arguments, env=environment, cwd=SOURCES, timeout=500, **options)


def build_go(version, name, *flags):
    sources = [path.read_bytes() for path in sorted((SOURCES / name).iterdir())]
    folder = BUILD / "workloads" / hashlib.sha256(repr([version, flags, sources]).encode()).hexdigest()[:16]
    with locked(folder):
        if not (folder / name).exists():
            unstamped = [] if version == TOO_OLD else ["-buildvcs=false"]
            run_go(version, "build", *unstamped, "-o", folder / name, *flags, f"./{name}")
    return folder / name
