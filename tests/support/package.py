"""The Debian package, and a guest that has only that."""
import contextlib
import shutil

from support.guest import Guest
from support.paths import BUILD
from support.programs import run


def build_package(folder):
    run("cpack", "-G", "DEB", "-B", folder, cwd=BUILD, timeout=280)
    package, = folder.glob("*.deb")
    return package


@contextlib.contextmanager
def guest_for_package(package, shared):
    """The guest has the package as /var/tmp/smolder.deb, and none of the build's programs."""
    shutil.copy(package, shared)
    with Guest(shared, systemd=True) as guest:
        # Container images forbid packages to start services, and leave their manuals out.
        guest.run(f"""
            rm -f /usr/local/bin/smolder* /usr/sbin/policy-rc.d /etc/dpkg/dpkg.cfg.d/*
            cp '{shared / package.name}' /var/tmp/smolder.deb""")
        yield guest
