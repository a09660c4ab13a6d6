"""Counters of the whole system under cgroup v2. The integration tests cover the host's version."""
import json

import pytest


@pytest.mark.long
def test_throttling_and_kills_under_version_2(guest, tmp_path):
    guest.run(f"""
        cd "$(mktemp -d)"; top=/sys/fs/cgroup/shop.slice
        clean_up() {{
            echo 1 >$top/cgroup.kill; wait_until rmdir $top/web.service $top 2>/dev/null
            echo -cpu -memory >/sys/fs/cgroup/cgroup.subtree_control
        }}
        has_incident() {{ grep -q "$1" log; }}
        ask() {{
            /usr/bin/python3 -Sc 'import socket, sys
client = socket.socket(socket.AF_UNIX); client.connect("socket")
client.sendall(f"GET /v1/timeline?metric={{sys.argv[1]}} HTTP/1.0\\r\\n\\r\\n".encode())
print(client.makefile().read().split("\\n\\n", 1)[1])' "$1" >'{tmp_path}'/"$2".json
        }}
        echo +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control
        mkdir $top $top/web.service $top/cache.service; trap clean_up EXIT
        echo +cpu +memory >$top/cgroup.subtree_control; echo 16M >$top/cache.service/memory.max
        in_cgroup shop.slice/web.service sha256sum /dev/zero &
        mkfifo go; in_cgroup shop.slice/cache.service sh -c 'read -r _ <go; exec tail /dev/zero' & cache=$!
        smolderd --state-dir state --socket socket --window 3s --incident-hold 5s --incident-gap 1s \\
            --incident-cpu off --incident-softirq off --incident-pressure off 2>log & daemon=$!
        wait_until grep -q 'serving on' log

        echo '5000 100000' >$top/cpu.max
        wait_until has_incident 'throttled by'
        echo max >$top/cpu.max

        # As systemd does, remove the cgroup before anyone can have read its count.
        kill -STOP $daemon; echo >go; wait $cache || true
        wait_until rmdir $top/cache.service; kill -CONT $daemon
        wait_until has_incident 'OOM killer'

        ask throttled throttled; ask oom-kills kills; ask 'rss&by=unit' rss
        kill $daemon; wait $daemon
        cp log $top/cpu.stat '{tmp_path}'
    """, timeout=400)
    throttled, kills, rss = (json.loads((tmp_path / f"{name}.json").read_text())
                             for name in ("throttled", "kills", "rss"))
    log = (tmp_path / "log").read_text()
    assert "cgroup /shop.slice was throttled by its quota" in log
    assert "the OOM killer ended 1 process in cache.service" in log
    series, = throttled["series"]
    lengths = [bucket["covered_seconds"] for bucket in throttled["buckets"]]
    seconds = sum(value * length for value, length in zip(series["values"], lengths))
    counts = dict(map(str.split, (tmp_path / "cpu.stat").read_text().splitlines()))
    assert series["name"] == "/shop.slice"
    assert seconds == pytest.approx(int(counts["throttled_usec"]) / 1e6, rel=0.02)
    killed, = kills["series"]
    assert (killed["name"], sum(killed["values"])) == ("/shop.slice/cache.service", 1)
    assert "web.service" in [each["name"] for each in rss["series"]]
