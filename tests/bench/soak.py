"""The installed package under its unit, in the guest, for half an hour. Exits with 1 if a check fails.

All the while, processes and containers come and go, a running program is replaced, and clients ask.
The disk is full for the middle fifth.
"""
import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from support.folded import Folded
from support.package import build_package, guest_for_package
from support.programs import build_workload
from targets import check, check_flat

WARM_UP = 180
STEP = 30
FULLEST_WINDOW = 4 * 99 * 10
BUILDS = ["one", "two"]
BROKEN_FRAME = re.compile(r"\[truncated]|\[unknown]|(server|boxed)\+0x")
INSTALL = """
mkdir /var/lib/smolder
mount -t tmpfs -o size=128m history /var/lib/smolder
dpkg --no-triggers -i smolder.deb"""
# Both builds run from one path. The link that starts one gives its process the build's name.
LOAD = r"""
repeat() {
    while :; do "$1" || echo "$1" >>failures; sleep "$2"; done
}
brief_processes() {
    ls -l /etc | sort | gzip >/dev/null
}
container() {
    local root=/run/root$RANDOM
    mkdir $root && mount -t tmpfs root $root && cp /usr/local/bin/boxed $root/ &&
        systemd-run -q --scope --unit docker-$(head -c 32 /dev/urandom | od -An -tx1 | tr -d ' \n') \
            unshare --pid --fork --mount chroot $root /boxed 200 && umount $root && rmdir $root
}
replace_program() {
    for build in one two; do
        cp /usr/local/bin/$build /srv/new && mv /srv/new /srv/server && ln -sf server /srv/$build || return
        setpriv --reuid=nobody /srv/$build 200 &
        until [ /proc/$!/exe -ef /srv/server ] || [ ! -e /proc/$!/exe ]; do sleep 0.05; done
    done
    wait
}
ask() {
    local requests=("query --since 1m -o a.svg" "query --since 1h -o a.pb.gz" "query --by container" why)
    flock asking smolder ${requests[RANDOM % 4]} >/dev/null 2>stderr || { cat stderr >>failures; false; }
}
: >failures
{
    repeat brief_processes 4 & repeat container 10 & repeat replace_program 10 &
    sleep 90 && repeat ask 10 &
} >load.log 2>&1"""
FILL = "cat /dev/zero >/var/lib/smolder/filler || true"
FREE = "rm /var/lib/smolder/filler"


def watch(guest, seconds):
    """One status for every step, between queries, whose memory follows the history that they read."""
    steps, statuses, began = seconds // STEP, [], time.monotonic()
    for step in range(steps + 1):
        time.sleep(max(began + step * STEP - time.monotonic(), 0))
        statuses.append(json.loads(guest.run("flock asking smolder status --format json").stdout))
        cost, history = statuses[-1]["cost"], statuses[-1]["history"]
        print(f"{step * STEP:5} s: {cost['memory_bytes'] / 1e6:.0f} MB, {cost['open_files']} files,",
              f"{history['unsaved_windows']} windows unsaved", flush=True)
        if script := {steps * 2 // 5: FILL, steps * 3 // 5: FREE}.get(step):
            guest.run(script)
    return statuses


def check_service(guest, statuses):
    history, journal = statuses[-1]["history"], guest.run("journalctl -u smolder").stdout
    dropped = history["dropped_windows"]
    print(f"{dropped} windows dropped")
    problems = [each["history"]["problem"] for each in statuses]
    return [check("Restarts", int(guest.run("systemctl show smolder --value -p NRestarts").stdout), 0),
            check("Failed requests and jobs", len(guest.run("cat failures").stdout.splitlines()), 0),
            check("Full disks that went unreported", not any(problems), 0),
            check("Gaps in history", len(history["covered"]) - 1, 0),
            check("Drops that went unlogged", bool(dropped) and "are being dropped" not in journal, 0),
            check_flat("Summed PSS, MB", [each["cost"]["memory_bytes"] / 1e6 for each in statuses]),
            check_flat("Open files", [each["cost"]["open_files"] for each in statuses])]


def check_named(name, stacks, function):
    """Under emulation much of a brief process is its exec and its loader, so `main` is no measure."""
    broken = stacks.where(lambda stack: any(BROKEN_FRAME.match(frame) for frame in stack))
    print(f"{name}: {stacks.total:,.0f} samples, {stacks.count('main', 'work', function):,.0f} in {function}")
    return [check("  Truncated or nameless, %", 100 * broken.total / stacks.total, 5),
            check("  Never seen at work", not stacks.count("main", "work", function), 0)]


def check_history(guest):
    """Once the daemon has stopped, what it counted is on disk, or in a window that it reported dropped."""
    status = json.loads(guest.run("smolder status --format json; systemctl stop smolder").stdout)
    counted, dropped = status["quality"], status["history"]["dropped_windows"] * FULLEST_WINDOW
    query = "smolder query --state-dir /var/lib/smolder --since 1d"
    saved = json.loads(guest.run(f"{query} --format json").stdout)["quality"]
    stacks = Folded.parse(guest.run(f"{query} --format folded").stdout)
    containers = Folded.parse(guest.run(f"{query} --format folded --comm boxed --by container").stdout)
    print(f"{saved['samples']:,} samples saved, {saved['lost']:,} reported lost,",
          f"{len(containers.roots)} containers")
    results = [check("Samples counted but not saved", max(counted["samples"] - saved["samples"], 0), dropped),
               check("Losses counted but not saved", max(counted["lost"] - saved["lost"], 0), 0),
               *check_named("Containers", containers, "heavy")]
    for build, other in zip(BUILDS, reversed(BUILDS)):
        own = stacks.under(build)
        results += [*check_named(f"Build {build}", own, f"heavy_{build}"),
                    check("  Named from the other build", own.count(f"heavy_{other}"), 0)]
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1800)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as packaged, tempfile.TemporaryDirectory() as shared, \
            guest_for_package(build_package(Path(packaged)), Path(shared)) as guest:
        guest.install(build_workload("split.c", "-static", name="boxed"))
        for build in BUILDS:
            guest.install(build_workload("split.c", "-g", f"-Dheavy=heavy_{build}", name=build))
        guest.run(INSTALL, timeout=600)
        guest.run(LOAD, keep=True)
        time.sleep(WARM_UP)
        try:
            statuses = watch(guest, options.seconds)
        finally:
            print(guest.run("journalctl -u smolder -o short-monotonic; cat failures load.log").stdout)
        return not all(check_service(guest, statuses) + check_history(guest))


if __name__ == "__main__":
    sys.exit(main())
