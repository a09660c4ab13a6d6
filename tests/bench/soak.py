"""The installed package under its unit, in the guest, for half an hour. Exits with 1 if a check fails.

All the while, processes and containers come and go, a running program is replaced, interpreters run,
windows are pushed, and clients ask. The disk is full for the middle fifth, and Pyroscope is down for a tenth.
"""
import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from support.folded import Folded
from support.package import DPKG, build_package, guest_for_package
from support.paths import ROOT, WORKLOADS
from support.programs import build_workload
from targets import check, check_flat

STEP = 30
BUILDS = ["one", "two"]
SCRIPTS = ["py", "lua", "php", "rb", "js"]
QUERY = "smolder query --state-dir /var/lib/smolder --since 1d"
BROKEN_FRAME = re.compile(r"\[truncated]|\[unknown]|(server|boxed)\+0x")
INSTALL = f"""
mkdir /var/lib/smolder
mount -t tmpfs -o size=128m history /var/lib/smolder
install -D -m 644 -t /srv/alternate {WORKLOADS}/alternate/*
systemd-run --unit pyroscope -E PYTHONPATH={ROOT}/tests /usr/bin/python3 -B -c '
import os
from support.pyroscope import OUTAGE, Pyroscope
server = Pyroscope(4040)
server.refuse = lambda upload: os.path.exists("/run/outage") and OUTAGE
server.serve_forever()'
dpkg-deb --fsys-tarfile smolder.deb | tar -x -C / ./etc/smolder/smolder.conf
printf 'push = http://127.0.0.1:4040\\npush-service = auto\\n' >>/etc/smolder/smolder.conf
{DPKG} --force-confold -i smolder.deb"""
# Both builds run from one path. The link that starts one gives its process the build's name.
LOAD = r"""
repeat() {
    while :; do "$1" || echo "$1" >>failures; sleep "$2"; done
}
brief_processes() {
    ls -l /etc | sort | gzip >/dev/null
}
container() {
    local root=/run/root$RANDOM id=$(head -c 32 /dev/urandom | od -An -tx1 | tr -d ' \n')
    local log=/var/log/containers/cart-${RANDOM}_shop_cart-$id.log
    mkdir -p $root /var/log/containers && touch $log &&
        mount -t tmpfs root $root && cp /usr/local/bin/boxed $root/ &&
        systemd-run -q --scope --unit cri-containerd-$id \
            unshare --pid --fork --mount chroot $root /boxed 200 && umount $root && rmdir $root
}
interpret() {
    local programs=(py:"python3 -S" lua:luajit php:"php -n" rb:"ruby --disable-gems" js:node)
    local program=${programs[turn++ % 5]} status=0
    (cd /srv/alternate && exec timeout 20 ${program#*:} alternate.${program%%:*}) || status=$?
    [ $status = 124 ]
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
    local requests=("query --since 1m -o a.svg" "query --since 1h -o a.pb.gz" "query --by container" why
        "query --since 1m --wall" "query --since 1m -o a.trace.json" "query --by pod_name -o a.html"
        "timeline --since 1h" "timeline --since 10m --metric runqueue" "annotate heavy_one --since 10m --asm")
    local request=${requests[turn++ % ${#requests[@]}]}
    flock asking smolder $request >/dev/null 2>stderr || { echo $request: $(<stderr) >>failures; false; }
}
: >failures
{
    repeat brief_processes 2 & repeat container 6 & repeat replace_program 6 & repeat interpret 2 &
    sleep $((warm_up / 2)) && repeat ask 5 &
} >load.log 2>&1"""
FREE = "du -sh /run/smolder/*.unsaved; rm /var/lib/smolder/filler"
# What happens, and after how many tenths of the run.
EVENTS = [(2, "touch /run/outage"), (3, "rm /run/outage"),
          (4, "cat /dev/zero >/var/lib/smolder/filler || true"), (6, FREE)]


def watch(guest, seconds):
    """One status for every step, between queries, whose memory follows the history that they read."""
    steps, statuses, began = seconds // STEP, [], time.monotonic()
    for step in range(steps + 1):
        time.sleep(max(began + step * STEP - time.monotonic(), 0))
        statuses.append(json.loads(guest.run("flock asking smolder status --format json").stdout))
        cost, history = statuses[-1]["cost"], statuses[-1]["history"]
        print(f"{step * STEP:5} s: {cost['memory_bytes'] / 1e6:.0f} MB, {cost['open_files']} files,",
              f"{history['unsaved_windows']} windows unsaved", flush=True)
        for tenths, script in EVENTS:
            if step == steps * tenths // 10:
                print(guest.run(script).stdout, end="")
    return statuses


def check_service(guest, statuses):
    history, push = statuses[-1]["history"], statuses[-1]["push"]
    print(f"{push['sent']:,} uploads sent, {push['failures']} put off, {push['queued']} queued")
    problems = [each["history"]["problem"] for each in statuses]
    surveyed = [each["history"]["covered"] for each in statuses if each["history"]["covered"]]
    return [check("Restarts", int(guest.run("systemctl show smolder --value -p NRestarts").stdout), 0),
            check("Failed requests and jobs", len(guest.run("cat failures").stdout.splitlines()), 0),
            check("Full disks that went unreported", not any(problems), 0),
            check("Gaps in history", len(surveyed[-1]) - 1, 0),
            check("Windows dropped", history["dropped_windows"], 0),
            check("Uploads dropped", push["dropped"], 0),
            check("Pushing never worked, or is still failing", not push["sent"] or bool(push["problem"]), 0),
            check_flat("Summed PSS, MB", [each["cost"]["memory_bytes"] / 1e6 for each in statuses]),
            check_flat("Open files", [each["cost"]["open_files"] for each in statuses])]


def check_named(name, stacks, function):
    """Under emulation much of a brief process is its exec and its loader, so `main` is no measure."""
    broken = stacks.where(lambda stack: any(BROKEN_FRAME.match(frame) for frame in stack))
    print(f"{name}: {stacks.total:,.0f} samples, {stacks.count('main', 'work', function):,.0f} in {function}")
    if broken.total:
        print("Broken:", broken)
    return [check("  Truncated or nameless, %", 100 * broken.total / stacks.total, 5),
            check("  Never seen at work", not stacks.count("main", "work", function), 0)]


def check_features(guest, stacks):
    waits = Folded.parse(guest.run(f"{QUERY} --format folded --off-cpu").stdout)
    named = Folded.parse(guest.run(f"{QUERY} --format folded --comm boxed --by container_name").stdout)
    unnamed = named.total - named.under("cart").total
    unseen = [end for end in SCRIPTS
              if not stacks.where(lambda stack: any(f"alternate.{end}:" in frame for frame in stack)).total]
    return [check(f"Interpreters never named {unseen}", len(unseen), 0),
            check("No waits were kept", not waits.count("epoll_wait"), 0),
            check("Containers' samples without a name, %", 100 * unnamed / named.total, 5)]


def check_history(guest):
    """Once the daemon has stopped, what it counted is on disk."""
    counted = json.loads(guest.run("smolder status --format json; systemctl stop smolder").stdout)["quality"]
    saved = json.loads(guest.run(f"{QUERY} --format json").stdout)["quality"]
    stacks = Folded.parse(guest.run(f"{QUERY} --format folded").stdout)
    containers = Folded.parse(guest.run(f"{QUERY} --format folded --comm boxed --by container").stdout)
    print(f"{saved['samples']:,} samples saved, {saved['lost']:,} reported lost,",
          f"{len(containers.roots)} containers")
    results = [check("Samples counted but not saved", max(counted["samples"] - saved["samples"], 0), 0),
               check("Losses counted but not saved", max(counted["lost"] - saved["lost"], 0), 0),
               *check_named("Containers", containers, "heavy")]
    for build, other in zip(BUILDS, reversed(BUILDS)):
        own = stacks.under(build)
        results += [*check_named(f"Build {build}", own, f"heavy_{build}"),
                    check("  Named from the other build", own.count(f"heavy_{other}"), 0)]
    return results + check_features(guest, stacks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1800, help="how long to measure (default %(default)s)")
    parser.add_argument("--warm-up", type=int, default=180, help="seconds before that (default %(default)s)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as packaged, tempfile.TemporaryDirectory() as shared, \
            guest_for_package(build_package(Path(packaged)), Path(shared)) as guest:
        guest.install(build_workload("split.c", "-static", name="boxed"))
        for build in BUILDS:
            guest.install(build_workload("split.c", "-g", f"-Dheavy=heavy_{build}", name=build))
        guest.run(INSTALL, timeout=600)
        guest.run(f"warm_up={options.warm_up}{LOAD}", keep=True)
        time.sleep(options.warm_up)
        try:
            statuses = watch(guest, options.seconds)
        finally:
            print(guest.run("journalctl -u smolder -o short-monotonic; cat failures load.log").stdout)
        return not all(check_service(guest, statuses) + check_history(guest))


if __name__ == "__main__":
    sys.exit(main())
