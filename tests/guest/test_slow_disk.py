"""PostgreSQL on a disk that turns slow for a while, and a bare `smolder why` afterwards."""
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.postgres import make_cluster, postgres_programs
from support.programs import run


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_why_blames_a_slow_disk(guest, as_root, tmp_path):
    # Emulated, initdb would take minutes.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        make_cluster(Path(folder, "data"))
        run("tar", "-cf", tmp_path / "data.tar", "-C", folder, "data")
    result = guest.run(f"""
        cd "$(mktemp -d)"; chmod 755 .
        export PATH={postgres_programs()}:$PATH PGHOST=127.0.0.1 PGUSER=shop PGDATABASE=postgres
        group=/sys/fs/cgroup/database.service
        clean_up() {{
            echo 1 >$group/cgroup.kill; wait_until rmdir $group 2>/dev/null
            umount disk; busybox rmmod brd; echo -io -memory >/sys/fs/cgroup/cgroup.subtree_control
        }}
        # Writeback is charged to the memory cgroup that first dirtied a file.
        echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir $group disk; trap clean_up EXIT
        modprobe brd rd_nr=1 rd_size=262144; modprobe crc32c_generic; modprobe ext4
        mkfs.ext4 -q /dev/ram0; mount /dev/ram0 disk
        (in_cgroup database.service tar -xf '{tmp_path}/data.tar' -C disk)
        in_cgroup database.service setpriv --reuid=nobody --regid=nogroup --clear-groups \\
            postgres -D disk/data -k '' -h 127.0.0.1 -c jit=off -c autovacuum=off &
        wait_until pg_isready -q
        psql -Xqc 'CREATE TABLE orders (item int)'; sync
        echo 'INSERT INTO orders VALUES (1);' >order.sql
        pgbench -n -f order.sql -c 3 -R 10 -L 1000 -T 900 &
        smolderd --unit database --state-dir state --window 5s -F 19 --incident-pressure off 2>log & daemon=$!
        wait_until grep -q 'serving on' log
        # Emulated, the first window takes long to name.
        wait_until smolder query --off-cpu --since 1s -o first.folded
        sleep 45
        began=$EPOCHREALTIME; echo "$(cat /sys/block/ram0/dev) wiops=2" >$group/io.max
        sleep 25
        ended=$EPOCHREALTIME; echo "$(cat /sys/block/ram0/dev) wiops=max" >$group/io.max
        sleep 5; cat $group/io.pressure
        echo "{{\\"began\\": $began, \\"ended\\": $ended, \\"asked\\": $EPOCHREALTIME}}" >state/fault.json
        smolder why -o why.txt -o why.json
        kill $daemon; wait $daemon
        cp -r why.* state '{tmp_path}'
    """, timeout=800)
    if kept := os.environ.get("SMOLDER_KEEP_HISTORY"):
        shutil.rmtree(Path(kept, "a_slow_disk"), ignore_errors=True)
        shutil.copytree(tmp_path / "state", Path(kept, "a_slow_disk"))
    print(result.stdout, (tmp_path / "why.txt").read_text())
    first = json.loads((tmp_path / "why.json").read_text())["causes"][0]
    assert (first["kind"], first["comm"]) == ("wait", "postgres")
    assert any("fdatasync" in function for function in first["stack"])
