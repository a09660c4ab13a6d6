"""smolder.service under real systemd, installed as a user would, on Debian's kernel and default sysctls."""
import json
import re
from pathlib import Path

import pytest

from support import python
from support.folded import Folded
from support.java import build_classes, find_jdk
from support.lua import LUA, frame, split_of
from support.paths import BUILD, WORKLOADS
from support.programs import run, wait_until

CAP_SYS_ADMIN = 1 << 21


class Service:
    def __init__(self, guest, split):
        self.run = guest.run
        self.split = split

    def property(self, name):
        return self.run(f"systemctl show smolder --value -p {name}").stdout.strip()

    def status(self):
        return json.loads(self.run("smolder status --format json").stdout)

    def wait_until_warm(self):
        """Under emulation, naming the first window can take longer than a query waits."""
        wait_until(lambda: (history := self.status()["history"])["saved_windows"]
                   and not history["queued_slices"], "the first window", timeout=300)

    def wait_for_restart(self, old_pid):
        wait_until(lambda: self.property("MainPID") not in (old_pid, "0")
                   and self.property("ActiveState") == "active", "a restart", timeout=120)

    def profile(self, command, view=""):
        """What the daemon saw of a command that another user ran."""
        return Folded.parse(self.run(f"""
            start=$(date +%s)
            setpriv --reuid=nobody --regid=nogroup --clear-groups {command} &
            wait $!
            smolder query --since @$start -p $! --format folded {view}""").stdout)

    def saved_profile(self, command):
        """The same, but read back from disk by a new daemon."""
        start, pid = self.run(f"""
            date +%s
            setpriv --reuid=nobody --regid=nogroup --clear-groups {command} >/dev/null &
            wait $!
            echo $!
            systemctl restart smolder""").stdout.split()
        self.wait_until_warm()
        return Folded.parse(self.run(f"smolder query --since @{start} -p {pid} --format folded").stdout)

    def journal(self):
        return self.run("journalctl --sync; journalctl -u smolder -o cat").stdout


@pytest.fixture(scope="module")
def service(systemd_guest, workload, tmp_path_factory):
    staged = tmp_path_factory.mktemp("staged")
    run("env", f"DESTDIR={staged}", "cmake", "--install", BUILD / "daemon", "--prefix", "/usr/local")
    # LeakSanitizer needs ptrace, which the unit forbids.
    systemd_guest.run(f"""
        cp -r {staged}/usr/local/lib {staged}/usr/local/share /usr/local/
        install -D /usr/local/share/smolder/smolder.conf /etc/smolder/smolder.conf
        systemctl set-environment ASAN_OPTIONS=detect_leaks=0
        systemd-sysusers smolder.conf
        systemctl daemon-reload
        systemctl start smolder || {{ journalctl -u smolder >&2; exit 1; }}""")
    started = Service(systemd_guest, systemd_guest.install(workload("split.c")))
    try:
        started.wait_until_warm()
        yield started
    finally:
        print(started.journal())
        systemd_guest.run("systemctl stop smolder")


def test_it_names_user_and_kernel_frames_of_other_users(service):
    assert service.run("cat /proc/sys/kernel/perf_event_paranoid").stdout == "3\n"
    service.run(f"install -D -m 700 -o nobody /usr/local/bin/{service.split} /home/private/split; "
                "chown nobody /home/private; chmod 700 /home/private")
    assert service.profile("/home/private/split 1000").through("work").share("_start", "main", "heavy") > 0.5
    assert service.profile("dd if=/dev/urandom of=/dev/null bs=1M count=50").count("read", "vfs_read_[k]")
    status = service.status()
    assert status["target"] == "the whole system" and status["capture"] == "bpf"
    assert not [note for note in status["quality"]["notes"] if "helper" in note["cause"]]


@pytest.mark.long
def test_it_names_another_users_java_frames(service, tmp_path):
    run("cp", "-r", build_classes(), tmp_path / "classes")
    service.run(f"cp -r {tmp_path}/classes /run/classes")
    # The guest's files are remote, and the JVM's start has the daemon open its library hundreds of times.
    stacks = service.saved_profile(f"{find_jdk(17)}/bin/java -Xmx32m -cp /run/classes demo.Split 15000")
    whole = stacks.through("JavaMain", "demo.Split.main_[j]", "demo.Split.outer_[j]")
    print(whole.total, "of", stacks.total)
    assert whole.where(lambda stack: stack[-1].startswith("demo.Split.heavy")).total > 100, stacks


@pytest.mark.long
def test_it_names_the_lua_functions_of_other_users(service):
    service.run(f"install -D -m 644 -t /srv/lua {LUA}/*.lua")
    folder = Path("/srv/lua")
    for mode in ("-jon", "-joff"):
        folded = service.saved_profile(f"luajit {mode} {folder}/shapes.lua coroutines 8000")
        share, heavy = split_of(folded, "main", "lua_pcall", frame("producer", folder=folder), folder=folder)
        print(mode, folded.total, share, heavy)
        assert share > 0.6 and 0.6 < heavy < 0.9, folded


@pytest.mark.long
def test_it_names_the_python_functions_of_other_users(service):
    service.run(f"install -D -m 644 -t /srv/python {python.SHAPES}")
    script = "/srv/python/shapes.py"
    folded = service.saved_profile(f"{python.DEBIAN} -IS {script} plain 8000")
    chain = [python.frame(name, file=script) for name in ["<module>", "plain", "run"]]
    assert folded.share("_start", *chain) > 0.6, folded


@pytest.mark.long
def test_it_names_the_php_ruby_and_javascript_of_other_users(service):
    programs = {"php": "php -n", "rb": "ruby --disable-gems", "js": "node"}
    service.run(f"install -D -m 644 -t /srv/alternate {WORKLOADS}/alternate/*; chmod 777 /srv/alternate")
    script = "cd /srv/alternate"
    for end, program in programs.items():
        script += f"""
            setpriv --reuid=nobody --regid=nogroup --clear-groups {program} alternate.{end} &
            named() {{ smolder query --since 30s -p $! --format folded | grep 'alternate (.*{end}:.*_.j.'; }}
            until named; do sleep 3; done
            kill $!"""
    stacks = service.run(script, timeout=400).stdout
    assert all(f"alternate.{end}:" in stacks for end in programs)


@pytest.mark.long
def test_it_keeps_the_waits_of_other_users_with_their_reasons(service, systemd_guest, workload):
    assert service.status()["waits"]["frequency"] == 1
    program = systemd_guest.install(workload("idlers.c"))
    service.run(f"install -D -m 644 -t /srv/alternate {WORKLOADS}/alternate/*; chmod 777 /srv/alternate")
    folded = Folded.parse(service.run(f"""
        cd /srv/alternate
        as_nobody {program} reasons >/dev/null &
        as_nobody {python.DEBIAN} -IS alternate.py &
        systemd-run -q --unit held -p CPUQuota=5% {program} spin 1
        trap 'systemctl stop held' EXIT
        waits() {{ smolder query --since 20s --off-cpu --by reason --format folded; }}
        has() {{ waits | grep -q "$1"; }}
        for wanted in '^throttled.*in_spin' in_child 'alternate (.*py:'; do
            until has "$wanted"; do sleep 3; done
        done
        waits""", timeout=400).stdout)
    for reason in "lock", "socket", "pipe", "poll", "timer", "child":
        assert folded.count(reason, "start_thread", f"in_{reason}")
    assert folded.count("kthread_[k]", "worker_thread_[k]") and not folded.count("keep_looking")


@pytest.mark.long
def test_the_broker_adds_a_ring_for_a_deep_stack(service, systemd_guest, workload):
    before = service.status()["cost"]["ring_bytes"]
    program = systemd_guest.install(workload("stacks.c"))
    folded = service.profile(f"{program} padded 4000 1000").through("leaf")
    assert folded.count("_start", "main", "padded", "leaf") > max(30, folded.total / 2)
    assert service.status()["cost"]["ring_bytes"] > max(before, 8 << 20)


@pytest.mark.long
def test_the_sender_of_a_storm_has_whole_stacks(service, systemd_guest):
    systemd_guest.install(WORKLOADS / "softirq-storm")
    sender = Folded.parse(service.run("""
        start=$(date +%s)
        softirq-storm 15
        smolder query --since @$start --comm hping3 --format folded""").stdout)
    print(sender.total, sender.through("[truncated]"))
    assert sender.total > 400 and sender.share("[truncated]") <= 0.005


def test_a_containers_absolute_symlinks_stay_inside_it(service, systemd_guest, workload):
    """RestrictSUIDSGID refuses openat2. The container's /tmp leads to a path that the host has too."""
    assert service.property("RestrictSUIDSGID") == "yes"
    program = systemd_guest.install(workload("jit.c", "-static", name="boxed-jit"))
    stacks = Folded.parse(service.run(f"""
        trap 'rm -r /run/box /srv/scratch' EXIT
        mkdir -p /run/box/srv/scratch /srv/scratch
        ln -s /srv/scratch /run/box/tmp
        cp /usr/local/bin/{program} /run/box/
        echo '1000 7fffffffe000 from_the_host' >/srv/scratch/perf-1.map
        touch -d '1 hour' /srv/scratch/perf-1.map
        start=$(date +%s)
        unshare --pid --fork chroot /run/box /{program} 3000
        smolder query --since @$start --comm {program} --format folded""").stdout)
    assert not stacks.count("from_the_host_[j]") and stacks.count("run_first", "first_[j]"), stacks


def test_only_the_broker_has_cap_sys_admin(service):
    tasks = service.run("""
        for pid in $(cat /sys/fs/cgroup/system.slice/smolder.service/cgroup.procs); do
            cat /proc/$pid/task/*/status
        done""").stdout
    found = re.findall(r"Name:\t(\S+).*?Uid:\t(\d+).*?CapPrm:\t(\w+)", tasks, re.DOTALL)
    assert {name for name, _, bits in found if int(bits, 16) & CAP_SYS_ADMIN} == {"smolderd-broker"}
    assert len(found) > 4 and all(uid != "0" for _, uid, _ in found)
    assert not any(int(bits, 16) for name, _, bits in found if name == "smolder-symbols")


def test_the_socket_admits_root_and_the_group(service):
    assert "smolder group" in service.run("as_nobody smolder status", status=1).stderr
    assert "Coverage" in service.run("setpriv --reuid=nobody --groups=smolder smolder status").stdout


def test_the_unit_is_valid_and_confined(service):
    assert "smolder" not in service.run("systemd-analyze verify --recursive-errors=no smolder.service").stderr
    report = service.run("systemd-analyze security smolder").stdout
    print(report.splitlines()[-1])
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1]) <= 4.0


def test_it_follows_a_cpu_going_offline_and_online(service):
    pid = service.property("MainPID")
    service.run("echo 0 >/sys/devices/system/cpu/cpu2/online")
    try:
        assert service.profile(f"taskset -c 1 {service.split} 400", "--by cpu").count("heavy")
    finally:
        service.run("echo 1 >/sys/devices/system/cpu/cpu2/online")
    # Each return has the broker open an event while the daemon runs.
    service.run("for state in 0 1 0 1; do sleep 1.5; echo $state >/sys/devices/system/cpu/cpu2/online; done")
    wait_until(lambda: service.profile(f"taskset -c 2 {service.split} 400", "--only cpu=2").count("heavy"),
               "samples on the CPU")
    assert service.property("MainPID") == pid


@pytest.mark.long
def test_it_comes_back_after_kill_9_with_its_history(service):
    service.profile(f"{service.split} 400")
    saved = service.status()["history"]["saved_windows"]
    wait_until(lambda: service.status()["history"]["saved_windows"] > saved, "a window")
    pid = service.property("MainPID")
    service.run(f"kill -9 {pid}")
    service.wait_for_restart(pid)
    service.wait_until_warm()
    assert "heavy" in service.run("smolder query --since 1h").stdout
    assert service.profile(f"{service.split} 400").count("heavy")


@pytest.mark.long
def test_it_survives_steps_of_the_clock(service):
    pid = service.property("MainPID")
    for step in ["-2 hours", "+4 hours", "-2 hours"]:
        service.run(f"date -s '{step}'")
        assert service.profile(f"{service.split} 400").count("heavy")
    assert service.property("MainPID") == pid and service.status()["history"]["dropped_windows"] == 0


@pytest.mark.long
def test_reload_can_follow_a_unit_and_restart_can_listen_with_a_token(service):
    service.run(f"""
        systemd-run --unit busy {service.split} 600000
        echo 'unit = busy' >/etc/smolder/smolder.conf
        systemctl reload smolder""")
    try:
        wait_until(lambda: service.status()["target"] == "unit busy", "the reload")
        assert "reloaded: sampling unit busy" in service.journal()
        answers = service.run("""
            (umask 077; echo secret >/etc/smolder/token)
            printf 'listen = 0.0.0.0:4747\\ntoken-file = /etc/smolder/token\\n' >>/etc/smolder/smolder.conf
            systemctl restart smolder
            url='http://127.0.0.1:4747/debug/pprof/profile?seconds=2&format=folded'
            curl -s --noproxy '*' "$url"
            curl -s --noproxy '*' -H 'Host: anything' -H 'Authorization: Bearer secret' "$url" """).stdout
        assert answers.startswith("the bearer token is missing") and ";heavy" in answers
    finally:
        service.run("systemctl stop busy; : >/etc/smolder/smolder.conf; systemctl restart smolder")


@pytest.mark.long
def test_the_watchdog_restarts_it_when_only_the_collector_hangs(service):
    pid = service.property("MainPID")
    service.run(f"""
        tid=$(grep -lx collector /proc/{pid}/task/*/comm | cut -d/ -f5)
        /usr/bin/python3 -c "
import ctypes, os
seize, interrupt = 0x4206, 0x4207
for request in seize, interrupt:
    assert ctypes.CDLL(None).ptrace(request, $tid, 0, 0) == 0
while os.WIFSTOPPED(os.waitpid($tid, 0x40000000)[1]):
    pass" """)
    journal = service.journal()
    assert "the collector is hung" in journal and "Failed with result 'watchdog'" in journal
    service.wait_for_restart(pid)


@pytest.mark.long
@pytest.mark.parametrize("thread", ["collector", "smolderd"])
def test_the_watchdog_leaves_it_alone_while_a_thread_is_starved(service, thread):
    """A real-time loop takes all of the only CPU that the thread may use, for longer than a hang may last."""
    pid = service.property("MainPID")
    health = service.run(f"""
        tid=$(grep -lx {thread} /proc/{pid}/task/*/comm | cut -d/ -f5 | sort -n | head -1)
        trap 'sysctl -qw kernel.sched_rt_runtime_us=950000; taskset -p f $tid >&2 || true' EXIT
        sysctl -qw kernel.sched_rt_runtime_us=-1
        taskset -p 7 $$ >&2
        taskset -p 8 $tid >&2
        timeout 38 taskset 8 chrt --fifo 1 sh -c 'while :; do :; done' &
        sleep 20
        [ {thread} != collector ] ||
            curl -s -m 15 --unix-socket /run/smolder/smolder.sock localhost/healthz ||
            {{ head -n 6 /proc/{pid}/task/*/{{comm,stack}} >&2; exit 1; }}
        wait""").stdout
    assert service.property("MainPID") == pid
    assert thread != "collector" or re.match("collector: .* short of CPU time", health)
    wait_until(lambda: service.status()["sampling"], "recovery")


def test_only_the_threads_that_must_keep_up_have_priority(service):
    tasks = service.run("ps -Lo nice=,comm= -p $(paste -sd, "
                        "/sys/fs/cgroup/system.slice/smolder.service/cgroup.procs)").stdout
    nice = {name: int(value) for value, name in map(str.split, tasks.splitlines())}
    assert nice["collector"] == -10
    assert nice["writer"] == nice["pusher"] == nice["smolder-symbols"] == 0


@pytest.mark.long
def test_a_deleted_state_folder_is_made_again(service):
    pid = service.property("MainPID")
    start = service.run(f"rm -rf /var/lib/smolder; date +%s; {service.split} 400").stdout.strip()
    service.wait_for_restart(pid)
    service.wait_until_warm()
    journal = service.journal()
    assert "/var/lib/smolder was deleted or replaced" in journal and "took over" in journal
    query = f"smolder query --state-dir /var/lib/smolder --since @{start}"
    wait_until(lambda: "heavy" in service.run(query, status=None).stdout, "what ran meanwhile")


@pytest.mark.long
def test_a_restart_keeps_the_windows_that_wait_out_a_full_disk(service):
    try:
        service.run("""
            systemctl stop smolder
            mount -t tmpfs -o size=1m full /var/lib/smolder
            cp /dev/zero /var/lib/smolder/filler || systemctl start smolder""")
        service.run(f"{service.split} 400; systemctl restart smolder; rm /var/lib/smolder/filler")
        service.wait_until_warm()
        service.run("systemctl stop smolder")
        assert "heavy" in service.run("smolder query --state-dir /var/lib/smolder").stdout
    finally:
        service.run("systemctl stop smolder; umount /var/lib/smolder; systemctl start smolder")
        service.wait_until_warm()


@pytest.mark.long
def test_an_ordinary_user_can_run_it_on_their_own_process(service):
    folded = service.run(f"""
        trap 'echo 3 >/proc/sys/kernel/perf_event_paranoid' EXIT
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        cd "$(as_nobody mktemp -d)"
        as_nobody bash -ec '
            {service.split} 600000 &
            smolderd -p $! --state-dir state --socket socket &
            until smolder query --socket socket --format folded | grep heavy; do sleep 0.5; done
            kill %1 %2; wait %2'""").stdout
    assert Folded.parse(folded).count("_start", "main", "heavy")
