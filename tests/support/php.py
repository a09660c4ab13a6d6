"""The PHP workloads, the builds that run them, and what their stacks should hold."""
import re
from pathlib import Path

from support.conda import conda_prefix
from support.folded import Folded
from support.paths import WORKLOADS
from support.programs import cached_folder, run

PHP = WORKLOADS / "php"
DEBIAN = "8.2"
FPM = f"/usr/sbin/php-fpm{DEBIAN}"


def php_flags(version, mode):
    """The mode is "plain", "opcache", or a kind of JIT: "tracing" or "function"."""
    settings = [] if version == "8.5" or mode == "plain" else ["zend_extension=opcache"]
    settings += [f"opcache.enable_cli={int(mode != 'plain')}", "opcache.file_update_protection=0"]
    if mode not in ("plain", "opcache"):
        settings += [f"opcache.jit={mode}", "opcache.jit_buffer_size=16M"]
    return ["-n", *(word for setting in settings for word in ("-d", setting))]


def php_command(shape, milliseconds, version=DEBIAN, mode="plain", folder=PHP):
    program = f"php{DEBIAN}" if version == DEBIAN else conda_prefix(f"php={version}") / "bin/php"
    return [program, *php_flags(version, mode), folder / "shapes.php", shape, milliseconds]


def contained(command):
    """With the workloads in /srv, for that command alone."""
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /srv && exec "$@"', PHP, *command]


def line_of(words, file="shapes.php"):
    line, = (number for number, text in enumerate((PHP / file).read_text().splitlines(), 1) if words in text)
    return line


def frame(name, folder=PHP):
    """The folded frame of a function, with the line that defines it."""
    file = "split.php" if name.startswith("Demo") else "shapes.php"
    line = 1 if name == "{main}" else line_of("function " + re.split(r"\\|::", name)[-1] + "(", file)
    return f"{name} ({folder / file}:{line})_[j]"


def work_frames(branch, folder=PHP):
    names = ["work", r"Demo\run", rf"Demo\Work::{branch}", r"Demo\Work::burn"]
    return [frame(name, folder) for name in names]


def php_part(folded):
    """The same samples, with only the frames of PHP functions."""
    part = Folded({})
    for stack, count in folded.stacks.items():
        part.stacks[tuple(name for name in stack if name.endswith("_[j]") and name[0] != "[")] += count
    return part


def fetch_dokuwiki():
    """Unpacks Debian's DokuWiki, as installing it would bring a web server. Returns the root of the files."""
    def unpack(folder):
        run("apt-get", "download", "dokuwiki", "php-geshi", "php-phpseclib", "php-random-compat", cwd=folder)
        for package in sorted(folder.glob("*.deb")):
            run("dpkg-deb", "--extract", package, folder)
        root = str(folder).removesuffix(".draft")
        for path in folder.rglob("*"):
            if path.is_symlink() and path.readlink().is_absolute():
                target = root + str(path.readlink())
                path.unlink()
                path.symlink_to(Path(target))
            elif path.suffix == ".php" and not path.is_symlink():
                moved = rb"(?<=['\"])(?=/etc/dokuwiki|/usr/share/php)"
                path.write_bytes(re.sub(moved, root.encode(), path.read_bytes()))

    return cached_folder("dokuwiki", unpack)
