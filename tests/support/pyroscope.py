"""A stand-in for Pyroscope's /ingest that enforces the real server's default limits."""
import collections
import gzip
import http.server
import re
import threading
import time
import urllib.parse
from typing import NamedTuple

NAME = re.compile(r"[\w.-]+\{((?:[A-Za-z_][\w.]*=[^{},=]+,?)*)\}", re.ASCII)


class Upload(NamedTuple):
    labels: dict
    parameters: dict
    headers: dict
    strings: list
    label_keys: set
    samples: int
    start: int


def read_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def read_fields(data):
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = read_varint(data, at)
        value, at = read_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def accept(target, headers, body):
    url = urllib.parse.urlsplit(target)
    parameters = dict(urllib.parse.parse_qsl(url.query, strict_parsing=True))
    message = gzip.decompress(body)
    profile = read_fields(message)
    strings = [text.decode() for text in profile[6]]
    samples = [read_fields(sample) for sample in profile[2]]
    assert url.path == "/ingest" and parameters["format"] == "pprof"
    assert len(message) <= 4 << 20 and len(samples) <= 16000
    assert time.time() - 3600 < int(parameters["from"]) < int(parameters["until"]) < time.time() + 600
    assert not any("-" in strings[read_fields(kind)[1][0]] for kind in profile[1])
    labels = dict(pair.split("=") for pair in NAME.fullmatch(parameters["name"])[1].split(","))
    keys = {strings[read_fields(label)[1][0]] for sample in samples for label in sample[3]}
    count = sum(read_varint(sample[2][0], 0)[0] for sample in samples)
    return Upload(labels, parameters, dict(headers), strings, keys, count, profile[9][0])


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = server.status
        server.attempts.append(time.monotonic())
        server.responsive.wait()
        try:
            upload = accept(self.path, self.headers, body)
            if status == 200:
                server.uploads.append(upload)
        except Exception as error:
            server.violations.append(repr(error))
            status = 422
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"stand-in says so\n")

    def log_message(self, *_):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """A context manager. Set `status` to have it refuse, and clear `responsive` to have it hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status, self.uploads, self.attempts, self.violations = 200, [], [], []
        self.responsive = threading.Event()
        self.responsive.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.responsive.set()
        self.shutdown()
        self.server_close()
        assert not self.violations
