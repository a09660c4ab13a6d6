"""The on-call story: a calm machine, a flood, and one bare command."""
import json

import pytest

from support.folded import Folded
from support.paths import WORKLOADS


@pytest.mark.long
def test_why_blames_netfilter_and_an_incident_holds_the_lead_up(guest, tmp_path):
    guest.install(WORKLOADS / "softirq-storm")
    guest.run(f"""
        cd "$(mktemp -d)"
        smolderd --state-dir state 2>log & daemon=$!
        wait_until grep -q 'serving on' log
        cp /bin/sh lead-up; ./lead-up -c 'i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done'
        sleep 60
        softirq-storm 120 storming & storm=$!
        wait_until sh -c "grep -q incident log || ! kill -0 $storm"
        sleep 15
        smolder why -o why.txt -o why.json
        kill $daemon; wait $daemon
        cat log why.txt
        smolder render state/incidents/*.smol -o incident.folded
        cp why.* incident.folded log '{tmp_path}'
    """, timeout=280)
    print((tmp_path / "why.txt").read_text())
    first = json.loads((tmp_path / "why.json").read_text())["findings"][0]
    assert (first["softirq"], first["cpu"], first["subsystem"]) == ("NET_RX", 1, "netfilter")
    assert "ksoftirqd/1" in [payer["comm"] for payer in first["paid_by"]]
    assert "CPU 1 spent" in (tmp_path / "log").read_text()
    incident = Folded.parse((tmp_path / "incident.folded").read_text())
    assert "lead-up" in incident.roots and incident.count("nft_do_chain_[k]")
