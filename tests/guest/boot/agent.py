"""Runs inside the guest. Each line from the host is a script to run, and each line back is its result."""
import contextlib
import glob
import json
import os
import signal
import subprocess
import time

ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
}
TIMED_OUT = 124


def output_file():
    # A pipe would stay open for as long as any background job did.
    return open(os.memfd_create("output"), "w+", errors="surrogateescape")


def run(script, timeout, cwd, keep):
    with output_file() as stdout, output_file() as stderr:
        process = subprocess.Popen(
            ["bash", "-ec", f". /opt/guest/functions.sh; cd \"$1\"; {script}", "guest", cwd], env=ENVIRONMENT,
            stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True)
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = TIMED_OUT
        if status == TIMED_OUT or not keep:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        stdout.seek(0)
        stderr.seek(0)
        return {"returncode": status, "stdout": stdout.read(), "stderr": stderr.read()}


def serve(port):
    with open(port, closefd=False) as requests, open(port, "w") as replies:
        print(json.dumps("ready"), file=replies, flush=True)
        for line in requests:
            print(json.dumps(run(**json.loads(line))), file=replies, flush=True)


while not (ports := glob.glob("/dev/vport*")):
    time.sleep(0.05)
serve(os.open(ports[0], os.O_RDWR))
