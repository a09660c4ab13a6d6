"""Kernel frames with the DWARF of Debian's debug package."""
import pytest

from support import dwarf_inputs
from support.paths import WORKLOADS


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("way", ["--vmlinux", "installed"])
def test_kernel_frames_get_inlined_calls(guest, record, way):
    release = guest.run("uname -r").stdout.strip()
    debug = dwarf_inputs.debug_package(f"linux-image-{release}-dbg")
    guest.install(WORKLOADS / "softirq-storm")
    setup, flags = {
        "--vmlinux": ("", f"--vmlinux {debug}/boot/vmlinux-{release}"),
        "installed": (f"mkdir -p /usr/lib/debug; mount --bind {debug} /usr/lib/debug", ""),
    }[way]
    try:
        recording = record(f"""
            {setup}
            softirq-storm 120 storming & wait_until test -e storming
            $record -p $(pgrep -x ksoftirqd/1) -d 5 {flags}
        """)
    finally:
        guest.run("umount /usr/lib/debug", status=None)
    stacks = {";".join(stack) for stack in recording.folded.stacks}
    assert any("net_rx_action_[k];napi_poll_[i];__napi_poll_[k]" in stack for stack in stacks), recording
    module_has_detail = any("nft_do_chain_[k];expr_call_ops_eval_[i]" in stack for stack in stacks)
    assert module_has_detail == (way == "installed"), recording
