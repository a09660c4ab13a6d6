"""Building, running and waiting for programs."""
import contextlib
import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from support.paths import BUILD, CACHE, SMOLDER, WORKLOADS


def run(*command, status=0, timeout=120, **options):
    """Runs to the end and checks the exit status, unless `status` is None. Output is text by default."""
    if options.setdefault("text", not isinstance(options.get("input"), bytes)):
        options.setdefault("errors", "surrogateescape")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    result = subprocess.run([str(word) for word in command], timeout=timeout, **options)
    assert status in (None, result.returncode), f"exit status {result.returncode}:\n{result.stderr}"
    return result


def run_smolder(*arguments, **options):
    return run(SMOLDER, *arguments, **options)


@contextlib.contextmanager
def background(*command, **options):
    """Starts a command in a process group of its own, and ends that group afterwards."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen([str(word) for word in command], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_threads(pid, name):
    """That file of each thread in /proc, by thread id. Threads that end meanwhile are left out."""
    texts = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            texts[int(task.name)] = (task / name).read_text()
    return texts


def find_thread(pid, name):
    tid, = [tid for tid, comm in read_threads(pid, "comm").items() if comm == f"{name}\n"]
    return tid


def wait_until(condition, what, timeout=60):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def locked(folder):
    """Creates a cache folder, and keeps other test processes out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached_folder(name, fill):
    """Calls fill(folder) once for all runs. A run that is cut short leaves nothing half done."""
    folder, draft = CACHE / name, CACHE / f"{name}.draft"
    with locked(CACHE):
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


def build_workload(source, *flags, compiler=None, name=None):
    """Compiles a file of tests/workloads, by default with -O2 and no frame pointers, and returns its path.

    Tests share the result, so copy it before changing it.
    """
    source = WORKLOADS / source
    compiler = compiler or ("gcc" if source.suffix == ".c" else "g++")
    command = [compiler, "-O2", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE", source, *flags]
    inputs = [path.read_bytes() for path in [source, *sorted(WORKLOADS.glob("*.h"))]]
    folder = BUILD / "workloads" / hashlib.sha256(repr([command, inputs]).encode()).hexdigest()[:16]
    program = folder / (name or source.stem)
    with locked(folder):
        if not program.exists():
            run(*command, "-o", program)
    return program
