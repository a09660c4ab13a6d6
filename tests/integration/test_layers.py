"""A module may include only itself and the modules in lower layers."""
import re

import pytest

from support.paths import ROOT

LAYERS = [
    ["lib/base"],
    ["lib/profile", "lib/elf", "lib/http"],
    ["lib/source", "lib/process", "lib/pprof", "lib/store", "symbolize", "render"],
    ["lib/import", "lib/export", "lib/explain", "lib/unwind"],
    ["lib/collect"],
    ["daemon", "cli"],
]
LAYER_OF = {module: layer for layer, modules in enumerate(LAYERS) for module in modules}


def sources(module):
    return sorted((ROOT / module).rglob("*.[ch]"))


def module_of(header):
    return next((module for module in [*LAYER_OF, "tests"] if header.startswith(module + "/")), None)


def test_every_library_has_a_layer():
    assert {f"lib/{folder.name}" for folder in (ROOT / "lib").iterdir() if folder.is_dir()} <= set(LAYER_OF)


def test_includes_point_downwards():
    wrong = []
    for module, layer in LAYER_OF.items():
        allowed = {None, module} | {other for other in LAYER_OF if LAYER_OF[other] < layer}
        for path in sources(module):
            for header in re.findall(r'^\s*#\s*include\s+["<](.+?)[">]', path.read_text(), re.MULTILINE):
                if ".." in header or module_of(header) not in allowed:
                    wrong.append(f"{path.relative_to(ROOT)} includes {header}")
    assert wrong == []


@pytest.mark.parametrize("pattern", [r"\b(printf|puts|perror)\(", r"\bf(printf|puts)\(.*\bstd(out|err)\b"])
def test_libraries_never_print(pattern):
    libraries = [module for module, layer in LAYER_OF.items() if layer < LAYER_OF["cli"]]
    printing = {str(path.relative_to(ROOT)) for module in libraries for path in sources(module)
                if re.search(pattern, path.read_text())}
    # Running out of memory is fatal, and leaves no way to build an error.
    assert printing <= {"lib/base/memory.c"}
