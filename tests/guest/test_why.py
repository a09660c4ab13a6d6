"""The on-call story: a calm machine, a flood, and one bare command."""
import json

import pytest

from support.folded import Folded
from support.paths import WORKLOADS


@pytest.mark.parametrize("settings, calm", [
    ("--window 1s --incident-hold 4s", 4),
    pytest.param("", 30, marks=pytest.mark.long, id="defaults"),
])
def test_why_blames_netfilter_and_an_incident_holds_the_lead_up(guest, tmp_path, settings, calm):
    guest.install(WORKLOADS / "softirq-storm")
    guest.run(f"""
        cd "$(mktemp -d)"
        smolderd --state-dir state {settings} 2>log & daemon=$!
        wait_until grep -q 'serving on' log
        cp /bin/sh lead-up; ./lead-up -c 'i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done'
        sleep {calm}
        softirq-storm 120 storming & wait_until grep -q incident log
        smolder why -o why.txt -o why.json
        kill $daemon; wait $daemon
        smolder render state/incidents/*.smol -o incident.folded
        cp why.* incident.folded log '{tmp_path}'
    """, timeout=240)
    print((tmp_path / "why.txt").read_text())
    first = json.loads((tmp_path / "why.json").read_text())["findings"][0]
    assert (first["softirq"], first["cpu"], first["subsystem"]) == ("NET_RX", 1, "netfilter")
    assert "ksoftirqd/1" in [payer["comm"] for payer in first["paid_by"]]
    assert "CPU 1 spent" in (tmp_path / "log").read_text()
    incident = Folded.parse((tmp_path / "incident.folded").read_text())
    assert "lead-up" in incident.roots and incident.count("nft_do_chain_[k]")
