"""The source and what scripts/release makes, in bare Debian roots. Takes root, and minutes of CPU time."""
import re
import shlex
import shutil
import tarfile
import tempfile

import pytest

from support.folded import Folded
from support.guest import Guest
from support.java import java_command
from support.node import IN_FRAMELESS_BUILTINS
from support.package import DPKG, guest_for_package
from support.paths import ROOT
from support.programs import cached_folder, run
from support.recording import ENDLESS, OUTPUTS, Recording

pytestmark = [pytest.mark.timeout(3600), pytest.mark.usefixtures("as_root")]
V8_PROFILE = ROOT / "tests/fixtures/import/json-v8.cpuprofile"
RECORD = " ".join(["-F 499", *OUTPUTS])
SUITES = {11: "bullseye", 12: "bookworm", 13: "trixie"}
OPTIONAL = ["BPF", "Zydis", "Jansson", "libunwind"]
each_debian = pytest.mark.parametrize("root", SUITES, indirect=True, ids="debian{}".format)

# The mounts end with their namespace.
ENTER = """for folder in dev proc sys; do mount --rbind /$folder "$0/$folder" || exit; done
    exec chroot "$0" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -ec "cd /root; $1" """


class Root:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "root"

    def command(self, script):
        return ["unshare", "--mount", "sh", "-c", ENTER, str(self.folder), script]

    def run(self, script, **options):
        return run(*self.command(script), timeout=3000, **options)


def bootstrap(folder, suite):
    run(ROOT / "scripts/install-packages", "release", timeout=600)
    archive = run("bash", "-c", ". scripts/common.sh && debian_archive", cwd=ROOT).stdout.strip()
    run("debootstrap", "--variant=minbase", suite, folder, archive, timeout=1800)


@pytest.fixture
def root(request, tmp_path):
    suite = SUITES[request.param]
    bare = cached_folder(f"debian-{suite}", lambda folder: bootstrap(folder, suite))
    run("cp", "-a", bare, tmp_path / "root", timeout=600)
    for name in "hosts", "resolv.conf":
        shutil.copy(f"/etc/{name}", tmp_path / "root/etc")
    return Root(tmp_path / "root")


@pytest.fixture(scope="module")
def released():
    """released(pattern) is that file of the release."""
    run(ROOT / "scripts/release", timeout=3000)
    return lambda pattern: next((ROOT / "build-release/packages").glob(pattern))


@pytest.fixture
def check_recording(root, workload):
    """Records a program with no frame pointers. Its lines show that the confined helper works too."""
    shutil.copy(workload("split.c", "-g", "-static"), root.home)

    def check(smolder, options=""):
        root.run(f"{smolder} record {options} {RECORD} -o out.smol -- ./split 400")
        recording = Recording(root.home)
        assert recording.folded.share("_start", "main", "work") > 0.95, recording
        assert "in burn (inlined)" in root.run(f"{smolder} annotate heavy out.smol").stdout
    return check


@pytest.fixture(scope="module")
def least():
    """`smolder`, built without any optional library."""
    build = ROOT / "build-least"
    run("bash", "-c", 'set -eo pipefail; . scripts/common.sh; configure "$@"; compile "$1"', "-", build,
        "-DSMOLDER_TESTS=OFF", *(f"-DSMOLDER_{name.upper()}=OFF" for name in OPTIONAL),
        cwd=ROOT, timeout=3000)
    return build / "bin/smolder"


@pytest.fixture
def record_with_least(least, tmp_path):
    def record(*command):
        said = run(least, "record", *RECORD.split(), "--", *command, cwd=tmp_path).stderr
        return Recording(tmp_path, said)
    return record


def quickstart_in_a_guest(root, shared):
    """With no arguments it watches every CPU. Returns the graph. Emulation is too slow to build in."""
    with Guest(shared) as guest:
        return guest.run(f"""
            {root.home}/split {ENDLESS} &
            {shlex.join(root.command("rm flamegraph.svg; smolder/scripts/quickstart"))} >&2
            cat {root.home}/flamegraph.svg""", timeout=1500).stdout


@each_debian
def test_quickstart(root, check_recording, tmp_path_factory):
    names = run("git", "ls-files", "-z", cwd=ROOT).stdout
    (root.home / "smolder").mkdir()
    run("xargs", "-0", "cp", "-d", "--parents", "-t", root.home / "smolder", input=names, cwd=ROOT)
    first = root.run("head -c 30M /dev/urandom >large; smolder/scripts/quickstart -- gzip -k large")
    graph = (root.home / "flamegraph.svg").read_text()
    assert "gzip" in graph and "__libc_start_main" in graph
    check_recording("smolder/build/bin/smolder")

    is_old = (root.folder / "etc/debian_version").read_text().startswith("11")
    for said in root.run("smolder/build/bin/smolder doctor").stdout, first.stderr:
        assert re.findall(r"(?:build:|Building) without (\w+)", said) == (["BPF", "Zydis"] if is_old else [])

    graph = quickstart_in_a_guest(root, tmp_path_factory.mktemp("guest"))
    assert "heavy" in graph and "__libc_start_main" in graph


def test_a_build_without_any_optional_library_names_each_loss(least, tmp_path):
    assert re.findall(r"build: without (\w+)", run(least, "doctor").stdout) == OPTIONAL
    for arguments, cause in [(["record", "--off-cpu", "true"], "built without it"),
                             (["record", "--call-graph", "libunwind", "true"], "built without libunwind"),
                             (["render", V8_PROFILE], "built without Jansson")]:
        assert cause in run(least, *arguments, status=1, cwd=tmp_path).stderr


def test_without_zydis_each_skipped_caller_in_node_is_reported(record_with_least):
    recording = record_with_least(*IN_FRAMELESS_BUILTINS)
    skipped = recording.folded.where(lambda stack: len(stack) > 2 and "outer " in stack[-2] and
                                     stack[-1].startswith(("Builtins_", "libnode.so")))
    note, = (note for note in recording.quality["notes"] if "caller may be missing" in note["cause"])
    assert note["count"] >= skipped.total > 10 and "without Zydis" in recording.stderr


def test_without_zydis_java_is_whole_and_says_how_to_see_inlined_methods(record_with_least):
    plain = record_with_least(*java_command(17, "Split", 1500))
    assert plain.complete > 0.95 and "time may count for its caller" in plain.stderr
    flags = re.findall(r"-XX:\+\w+", plain.stderr)
    folded = record_with_least(*java_command(17, "Split", 1500, flags=flags)).folded
    heavy, light = (folded.where(lambda stack: stack[-1].startswith(f"demo.Split.{name}")).total
                    for name in ["heavy", "light"])
    assert heavy + light > 0.7 * folded.total and heavy > 2 * light, folded


def test_without_zydis_no_function_takes_the_name_of_assembly_before_it(record_with_least, workload):
    folded = record_with_least(workload("in_libc.c", compiler="musl-gcc")).folded
    assert folded.total > 50 and folded.count("memset", "in_thread") == folded.count("setjmp") == 0


@each_debian
def test_the_tarball_has_every_feature_with_nothing_installed(root, released, check_recording):
    shutil.copy(released("*.tar.gz"), root.home)
    shutil.copy(V8_PROFILE, root.home)
    root.run("tar -x --strip-components=1 -f *.tar.gz")
    assert "this build: every feature" in root.run("bin/smolder doctor").stdout
    check_recording("bin/smolder")
    root.run(f"head -c 9M /dev/urandom | bin/smolder record --call-graph libunwind {RECORD} -- gzip >zipped")
    assert Recording(root.home).folded.share("__libc_start_main") > 0.9
    root.run(f"bin/smolder record --off-cpu {' '.join(OUTPUTS)} -- sleep 0.3")
    assert Recording(root.home).folded.share("__libc_start_main", "clock_nanosleep") > 0.5
    assert ";" in root.run(f"bin/smolder render --format folded -o - {V8_PROFILE.name}").stdout
    status = root.run("""
        ./split 60000 & target=$!
        bin/smolderd -p $target --state-dir state --socket socket & trap "kill $! $target; wait" EXIT
        for try in $(seq 100); do bin/smolder status --socket socket && exit; sleep 0.3; done; exit 1""")
    assert "99 Hz" in status.stdout

    # No library comes from the root but glibc's own, whether it is linked or loaded later.
    listing = root.run("ldd bin/smolder bin/smolderd; LD_LIBRARY_PATH=lib/smolder ldd lib/smolder/*").stdout
    assert set(re.findall(r"(\w+)\.so\S* => (?!\S*lib/smolder/)", listing)) <= {
        "libc", "libdl", "libm", "libpthread", "libresolv", "librt"}


def test_the_tarball_names_the_licence_and_source_of_each_library(released):
    with tarfile.open(released("*.tar.gz")) as tarball:
        files = {member.name.split("/licenses/")[1]: tarball.extractfile(member).read().decode()
                 for member in tarball if "/licenses/" in member.name and member.isfile()}
    packages = re.findall(r"^(\S+): \S+ \S+$", files["SOURCES"], re.M)
    assert {"libbpf", "libcurl3-gnutls", "libdw1", "libiberty-dev", "libzydis4.0"} <= set(packages)
    assert all("copyright" in files[name].lower() for name in [*packages, "common-licenses/LGPL-3"])


@each_debian
def test_the_deb_installs(root, released, check_recording):
    shutil.copy(released("*.deb"), root.home)
    root.run("apt-get -qq update; apt-get -qq -y install --no-install-recommends ./*.deb; id smolder")
    check_recording("smolder")
    assert " T main" in run("nm", root.folder / "usr/bin/smolderd").stdout


def test_the_debs_service_runs_on_its_own_libraries(released, workload, tmp_path):
    with guest_for_package(released("*.deb"), tmp_path) as guest:
        program = guest.install(workload("split.c"))
        guest.run(f"{DPKG} -i smolder.deb; {program} 1500", timeout=600)
        stacks = Folded.parse(guest.run(f"smolder query --comm {program} --format folded").stdout)
        # An emulator spends any share of the samples on starting and ending the program.
        assert stacks.count("_start", "main", "work") == stacks.count("work") > 50, stacks
        assert stacks.share("[truncated]") < 0.05, stacks
        maps = guest.run("cat /proc/$(systemctl show smolder --value -p MainPID)/maps").stdout
        assert "/usr/lib/smolder/libmicrohttpd" in maps


def test_the_rpm_asks_only_for_what_every_host_has_and_offers_no_library(released):
    def query(*options):
        return run("rpm", "--query", "--package", *options, released("*.rpm")).stdout

    assert {line for line in query("--requires").splitlines() if not line.startswith("rpmlib")} == {
        "/bin/sh", "glibc >= 2.31", "systemd"}
    assert ".so" not in query("--provides") and "LGPL" in query("--queryformat", "%{LICENSE}")
    assert "/etc/smolder/smolder.conf cn\n" in query("--queryformat", "[%{FILENAMES} %{FILEFLAGS:fflags}\n]")


@pytest.mark.parametrize("root", [12], indirect=True)
def test_the_rpm_installs_and_keeps_a_changed_config(root, released, check_recording):
    root.run("apt-get -qq update; apt-get -qq -y install --no-install-recommends systemd")
    rpm, config = ["rpm", "--root", root.folder, "--nodeps"], root.folder / "etc/smolder/smolder.conf"
    run(*rpm, "--install", released("*.rpm"))
    root.run("id smolder; systemctl is-enabled smolder; test -e /usr/share/zsh/site-functions/_smolder")
    check_recording("smolder")
    assert " T main" in run("nm", root.folder / "usr/bin/smolderd").stdout

    config.write_text("retain = 1d\n")
    run(*rpm, "--upgrade", "--replacepkgs", released("*.rpm"))
    assert config.read_text() == "retain = 1d\n"
    root.run("systemctl is-enabled smolder")
    run(*rpm, "--erase", "smolder")
    assert not list(root.folder.glob("usr/*/smolder*")) + list(root.folder.glob("etc/systemd/*/*/smolder*"))


@pytest.fixture
def podman(tmp_path):
    """The start of a command for a Podman with its own images and mounts. Its sockets need a short path."""
    with tempfile.TemporaryDirectory() as short:
        yield ["unshare", "--mount", "podman", "--root", tmp_path / "images", "--runroot", short,
               "--tmpdir", short, "--storage-driver=vfs", "--events-backend=none",
               "--cgroup-manager=cgroupfs"]


@pytest.mark.parametrize("root", [12], indirect=True)
def test_the_containerfile_builds(root, podman, check_recording, tmp_path):
    """The bare root stands in for the base image, and is then replaced by the image's files."""
    run("tar", "-cf", tmp_path / "base.tar", "-C", root.folder, ".", timeout=600)
    run(*podman, "import", tmp_path / "base.tar", "docker.io/library/debian:12-slim", timeout=600)
    root.folder.rename(tmp_path / "base")
    run(*podman, "build", "--pull=never", "--isolation=chroot", "--network=host", "--layers=false",
        "--output", root.folder, "-f", "packaging/container/Containerfile", ".", cwd=ROOT, timeout=3000)
    assert "this build: every feature" in root.run("smolder doctor").stdout
    assert root.run("smolderd --version").stdout.startswith("smolderd ")
    check_recording("smolder")
