"""The JDKs that tests run, and the programs of tests/workloads/java."""
import functools
import hashlib
import os
import zipfile
from pathlib import Path

from support.conda import conda_prefix
from support.paths import BUILD, WORKLOADS
from support.programs import build_workload, locked, run

SOURCES = WORKLOADS / "java"


@functools.cache
def find_jdk(version):
    """The home of that JDK: from $SMOLDER_JDKS/VERSION, else Debian's, else conda-forge's."""
    given = os.environ.get("SMOLDER_JDKS")
    homes = [Path(given, str(version))] if given else []
    for home in [*homes, *Path("/usr/lib/jvm").glob(f"java-{version}-openjdk-*")]:
        if (home / "bin/javac").exists():
            return (home / "bin/javac").resolve().parents[1]
    return conda_prefix(f"openjdk={version}", instead=f", or that JDK in $SMOLDER_JDKS/{version}") / "lib/jvm"


def build_classes():
    sources = sorted(SOURCES.glob("demo/*.java"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    folder = BUILD / "workloads" / digest
    with locked(folder):
        if not (folder / "done").exists():
            run(find_jdk(17) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, *sources)
            (folder / "done").touch()
    return folder


def build_jni_library():
    include = find_jdk(17) / "include"
    return build_workload("java/crossing.c", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux")


def java_command(version, program, *arguments, flags=()):
    return [find_jdk(version) / "bin/java", *flags, "-cp", build_classes(), f"demo.{program}", *arguments]


def unpack_compiler(version, folder):
    """Puts the source of that JDK's own compiler in `folder`. Returns the arguments that compile it."""
    with zipfile.ZipFile(find_jdk(version) / "lib/src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith("jdk.compiler/com/")]
        archive.extractall(folder, names)
    (folder / "files").write_text("".join(f'"{folder / name}"\n' for name in names if name.endswith(".java")))
    return ["-XDignore.symbol.file", "-nowarn", "--patch-module", f"jdk.compiler={folder}/jdk.compiler",
            "-d", folder / "classes", f"@{folder}/files"]
