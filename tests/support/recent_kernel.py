"""The newest kernel that Debian backports, for the BPF programs that the usual guest is too old for."""
import re
import shutil
from pathlib import Path

from support.guest import Machine
from support.programs import cached_folder, run

SOURCE = ("deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
          "http://deb.debian.org/debian trixie-backports main\n")
KERNEL_PACKAGE = re.compile(r"Depends: (linux-(?:image|binary|modules)-\d\S*)")
WANTED_MODULES = re.compile(r"/(9p|netfs|overlayfs|virtio)/|/virtio_console")


def download(folder):
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text(SOURCE)
    own_state = [f"-oDir::State={folder}", f"-oDir::State::status={folder}/status", f"-oDir::Cache={folder}",
                 f"-oDir::Etc::sourcelist={folder}/sources.list", "-oDir::Etc::sourceparts=/dev/null"]
    run("apt-get", *own_state, "update", timeout=500)
    needs = run("apt-cache", *own_state, "depends", "--recurse", "--important", "linux-image-amd64").stdout
    run("apt-get", *own_state, "download", *set(KERNEL_PACKAGE.findall(needs)), cwd=folder, timeout=500)


def unpack(folder):
    """Lays the packages out as Debian 12 does, with only the modules that boot the guest."""
    download(folder)
    for package in list(folder.glob("*.deb")):
        run("dpkg-deb", "--extract", package, folder, timeout=500)
        package.unlink()
    (folder / "usr/lib").rename(folder / "lib")
    modules, = (folder / "lib/modules").iterdir()
    (folder / "boot").mkdir(exist_ok=True)
    shutil.copy(modules / "vmlinuz", folder / f"boot/vmlinuz-{modules.name}")
    for module in list(modules.rglob("*.ko.xz")):
        if WANTED_MODULES.search(str(module)):
            run("xz", "--decompress", module)
        else:
            module.unlink()
    run("busybox", "depmod", "-b", folder, modules.name)


def recent_machine():
    # With a thread for each CPU, QEMU 7.2 can run stale code while this kernel patches itself.
    emulator = ["qemu-system-x86_64", "-smp", "2", "-m", "2048", "-accel", "tcg,thread=single"]
    return Machine(emulator, "ttyS0", Path("/"), cached_folder("recent-kernel", unpack),
                   Path(shutil.which("busybox")))
