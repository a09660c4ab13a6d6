"""usage: fuse_server.py FOLDER MOUNT_POINT. Serves the files of FOLDER, read-only, until it is killed.

The kernel may keep pages, so a program that has warmed up runs on through a stall. It may keep no
names or attributes, so every stat, open and close waits for this server. The structures are those
of <linux/fuse.h>.
"""
import ctypes
import errno
import os
import struct
import sys

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 17, 18, 25, 26
INTERRUPT, BATCH_FORGET = 36, 42
KEEP_CACHE = 2
HEADER_BYTES = 40


def attributes(node, path):
    status = os.stat(path)
    dates = [divmod(date, 10**9) for date in (status.st_mtime_ns, status.st_mtime_ns, status.st_ctime_ns)]
    seconds, nanoseconds = zip(*dates)
    return struct.pack("<6Q10I", node, status.st_size, status.st_blocks, *seconds, *nanoseconds,
                       status.st_mode, 1, status.st_uid, status.st_gid, 0, 4096, 0)


def answer(paths, operation, node, body):
    if operation == INIT:
        return struct.pack("<4I2H2I2H32x", 7, 31, 1 << 17, 0, 12, 9, 1 << 16, 1, 32, 0)
    if operation == LOOKUP:
        path = os.path.join(paths[node], os.fsdecode(body.rstrip(b"\0")))
        if path not in paths:
            paths.append(path)
        found = paths.index(path)
        return struct.pack("<2Q24x", found, 1) + attributes(found, path)
    if operation == GETATTR:
        return bytes(16) + attributes(node, paths[node])
    if operation == OPEN:
        return struct.pack("<QI4x", 0, KEEP_CACHE)
    if operation == READ:
        offset, size = struct.unpack_from("<8xQI", body)
        with open(paths[node], "rb") as file:
            return os.pread(file.fileno(), size, offset)
    if operation == STATFS:
        return struct.pack("<40x3I28x", 4096, 255, 4096)
    if operation in (RELEASE, FLUSH):
        return b""
    raise OSError(errno.ENOSYS, "not served")


def serve(folder, mount_point):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    if ctypes.CDLL(None, use_errno=True).mount(b"stalling", os.fsencode(mount_point), b"fuse", 0, options):
        sys.exit(f"cannot mount {mount_point}: {os.strerror(ctypes.get_errno())}")
    print("mounted", flush=True)
    paths = [None, folder]
    while request := os.read(device, 1 << 20):
        operation, serial, node = struct.unpack_from("<4xI2Q", request)
        if operation in (FORGET, BATCH_FORGET, INTERRUPT):
            continue
        try:
            error, reply = 0, answer(paths, operation, node, request[HEADER_BYTES:])
        except OSError as failure:
            error, reply = failure.errno, b""
        try:
            os.write(device, struct.pack("<IiQ", 16 + len(reply), -error, serial) + reply)
        except FileNotFoundError:
            pass  # Its caller was killed meanwhile.


if __name__ == "__main__":
    serve(*sys.argv[1:])
