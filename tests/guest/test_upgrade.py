"""Upgrading the package from the first release, under real systemd."""
import json
import shutil

import pytest

from support.folded import Folded
from support.package import DPKG, guest_for_package, released_package
from support.programs import wait_until

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]
CONFIG = "/etc/smolder/smolder.conf"


def status_of(guest):
    return json.loads(guest.run("smolder status --format json").stdout)


def work_and_save(guest, program):
    guest.run(f"{program} 1000")
    saved = status_of(guest)["history"]["saved_windows"]
    wait_until(lambda: (history := status_of(guest)["history"])["saved_windows"] > saved + 1
               and not history.get("queued_slices"), "saved windows", timeout=300)


def query(guest, flags=""):
    return Folded.parse(guest.run(f"smolder query --since 1h --format folded {flags}").stdout)


def test_history_and_config_survive_and_queries_span_the_upgrade(package, workload, tmp_path):
    shutil.copy(released_package("972cc91"), tmp_path / "released.deb")
    with guest_for_package(package, tmp_path) as guest:
        program = guest.install(workload("split.c"))
        config = guest.run(f"""
            cp /usr/local/bin/{program} /usr/local/bin/earlier
            cp /usr/local/bin/{program} /usr/local/bin/later
            {DPKG} -i {tmp_path}/released.deb >&2
            printf 'retain = 3d\\nwindow = 2s\\n' >>{CONFIG}
            systemctl reload smolder
            cat {CONFIG}""", timeout=600).stdout
        work_and_save(guest, "earlier")
        old_status, earlier = status_of(guest), query(guest, "--comm earlier")
        assert "waits" not in old_status and earlier.count("main", "work") > 50

        # The example config has changed, so dpkg would ask. This is its default answer.
        # Like apt, it is to take only a newer version.
        guest.run(f"{DPKG} --force-confold --skip-same-version --refuse-downgrade -i smolder.deb",
                  timeout=600)
        work_and_save(guest, "later")
        status, both = status_of(guest), query(guest)
        assert guest.run(f"cat {CONFIG}").stdout == config
        assert status["version"] != old_status["version"]
        assert status["pid"] != old_status["pid"] and status["waits"]["frequency"] == 1
        assert status["history"]["retain_seconds"] == 3 * 86400 and not status["history"]["damaged_segments"]
        assert both.under("earlier").total == earlier.total
        assert both.under("earlier").count("main", "work") == earlier.count("main", "work")
        assert both.under("later").count("main", "work") > 50
        timeline = guest.run("smolder timeline --comm earlier --comm later --since 1h --format json")
        assert {each["name"] for each in json.loads(timeline.stdout)["series"]} == {"earlier", "later"}
