"""The Lua workloads, and what their stacks should hold."""
import re

from support.folded import Folded
from support.paths import WORKLOADS
from support.programs import cached_folder, run

LUA = WORKLOADS / "lua"
SHAPES = LUA / "shapes.lua"

NGINX_CONFIG = """
    load_module /usr/lib/nginx/modules/ndk_http_module.so;
    load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
    daemon off;
    pid nginx.pid;
    worker_processes 2;
    events {{}}
    http {{
        access_log off;
        client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
        uwsgi_temp_path temp; scgi_temp_path temp;
        lua_package_path "{folder}/?.lua;;";
        init_by_lua_block {{ require("split") }}
        server {{
            listen 127.0.0.1:{port} reuseport;
            location / {{
                content_by_lua_block {{
                    local function handle()
                        ngx.sleep(0.001)
                        ngx.say(require("split").run(200000))
                    end
                    handle()
                }}
            }}
        }}
    }}
"""


def frame(name, file="shapes.lua", folder=LUA):
    """The folded frame of a function, with the line that defines it."""
    lines = (LUA / file).read_text().splitlines()
    definition = re.compile(rf"function (\w+\.)?{name}\(|{name} = function")
    line, = (number for number, text in enumerate(lines, 1) if definition.search(text))
    return f"{name} ({folder / file}:{line})_[j]"


def lua_part(folded):
    """The same samples, with only the frames of Lua functions."""
    part = Folded({})
    for stack, count in folded.stacks.items():
        part.stacks[tuple(name for name in stack if name.endswith("_[j]") and "[LuaJIT" not in name)] += count
    return part


def split_of(folded, *callers, folder=LUA):
    """The share of samples in the whole chain down to burn(), and heavy()'s part of those."""
    top, heavy, light, burn = (frame(name, "split.lua", folder) for name in ("run", "heavy", "light", "burn"))
    counts = [folded.count(*callers, top, branch, burn) for branch in (heavy, light)]
    assert sum(counts), folded
    return sum(counts) / folded.total, counts[0] / sum(counts)


def fetch_original_luajit():
    """Unpacks the packages of LuaJIT itself, which cannot be installed beside nginx's fork. Returns /usr."""
    def unpack(folder):
        run("apt-get", "download", "luajit", "libluajit-5.1-2", cwd=folder)
        for package in list(folder.glob("*.deb")):
            run("dpkg-deb", "--extract", package, folder)

    return cached_folder("luajit", unpack) / "usr"
