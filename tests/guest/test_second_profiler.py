"""Two profilers at once, on a kernel that lets the header of one's record leak into the other's."""
import pytest

from support.folded import Folded
from support.guest import Guest, own_machine
from support.programs import run

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

LEAKY_KERNEL = "linux-image-6.1.0-50-amd64"
FUNCTIONS = """
    cd "$(mktemp -d)"
    start_daemon() {
        smolderd --config /dev/null --state-dir state --socket socket --window 1s "$@" 2>log &
        wait_until grep -q "serving on" log
    }
    stacks() {
        smolder query --socket socket --since 5m --stacks user --format folded 2>/dev/null
    }
    has_samples() {
        stacks | awk "/$1/ { sum += \\$NF } END { exit sum < $2 }"
    }
"""


@pytest.fixture(scope="module")
def leaky(tmp_path_factory, workload):
    folder = tmp_path_factory.mktemp("leaky")
    # The kernel finds no build ids in files that it reaches through 9p.
    run("/usr/sbin/mke2fs", "-q", "-t", "ext4", folder / "disk", "16M")
    machine = own_machine(LEAKY_KERNEL)
    machine.emulator.extend(["-drive", f"file={folder}/disk,format=raw,if=virtio"])
    with Guest(folder, machine=machine) as guest:
        guest.install(workload("bpf_loader.c"))
        guest.install(workload("split.c"))
        guest.run("""
            modprobe -a virtio_blk crc32c_generic ext4
            mount -t ext4 /dev/vda /mnt
            cp /usr/local/bin/split /mnt""")
        yield guest


def test_sampling_goes_on_after_bpf_programs_are_loaded(leaky):
    stacks = leaky.run(FUNCTIONS + """
        taskset -c 1 bpf_loader & loader=$!
        start_daemon --cpu 1
        smolder record --cpu 1 -F 9 -o second.folded & wait_until is_sampling $!
        wait_until has_samples before_loading 200
        kill -USR1 $loader
        wait_until has_samples after_loading 200
        stacks""", timeout=400).stdout
    assert Folded.parse(stacks).count("main", "after_loading") >= 200


@pytest.mark.parametrize("daemon_is_first", [True, False])
def test_perf_and_the_daemon_both_name_a_new_program(leaky, daemon_is_first):
    start_perf = """
        mkfifo go
        perf record -q -F 99 -e cpu-clock -C 1 -o perf.data -- \\
            sh -c 'read line <go; taskset -c 1 /mnt/split 500' &
        perf=$!
        exec 3>go"""
    steps = ["start_daemon --cpu 1", start_perf]
    report = leaky.run(FUNCTIONS + "\n".join(steps if daemon_is_first else reversed(steps)) + """
        echo >&3
        wait $perf
        wait_until has_samples 'main;work;heavy' 5
        perf script -i perf.data --show-mmap-events""", timeout=400).stdout
    mapping, = (line for line in report.splitlines() if "MMAP2" in line and "/mnt/split" in line)
    assert "<" not in mapping and " heavy" in report
