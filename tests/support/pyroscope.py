"""A stand-in for Pyroscope's /ingest, with the real server's default limits and its ways of refusing.

The facts are from its pkg/ingester/pyroscope, pkg/distributor, pkg/validation and api/model/labelset.
"""
import collections
import gzip
import http.server
import json
import re
import threading
import time
import urllib.parse
from typing import NamedTuple

NAME = re.compile(r"([\w./-]+)\{((?:[A-Za-z_][\w.]*=[^{},=]+,?)*)\}", re.ASCII)
BURST = 2 << 20
BYTES_A_SECOND = 4 << 20
MOST_SERIES = 5000


class Refusal(NamedTuple):
    status: int
    cause: str

    def body(self):
        message = f"pushing IngestInput-pprof failed push series with index 0 and id  failed: {self.cause}"
        return json.dumps({"code": "unknown", "message": message}).encode() + b"\n"


OUTAGE = Refusal(422, "unknown: rpc error: code = Unavailable desc = service is unavailable")
INVALID = Refusal(422, "invalid_argument: function id is 0")
RATE_LIMITED = Refusal(429, "resource_exhausted: push rate limit (4.0 MiB) exceeded")
RATE_LIMITED_BEFORE_V2_2 = RATE_LIMITED._replace(status=422)
SERIES_LIMITED = Refusal(429, "resource_exhausted: Maximum active series limit exceeded (5000/5000)")


class Upload(NamedTuple):
    service: str
    labels: dict
    parameters: dict
    headers: dict
    strings: list
    series: set
    size: int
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


def series_in(profile):
    """Each set of labels that a sample has."""
    def text(label, field):
        return profile[6][read_fields(label)[field][0]].decode()

    return {frozenset((text(label, 1), text(label, 2)) for label in read_fields(sample)[3])
            for sample in profile[2]}


def keys_of(series):
    return {key for labels in series for key, _ in labels}


def parse(target, headers, body):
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
    service, pairs = NAME.fullmatch(parameters["name"]).groups()
    labels = dict(pair.split("=") for pair in pairs.split(","))
    # The upload's own labels win over those of a sample.
    shared = {**labels, "service_name": service}
    series = {frozenset({**dict(own), **shared}.items()) for own in series_in(profile)}
    assert all(len(each) <= 27 for each in series), "the server adds three labels, and allows 30"
    count = sum(read_varint(sample[2][0], 0)[0] for sample in samples)
    return Upload(service, labels, parameters, dict(headers), strings, series, len(message) + len(pairs),
                  count, profile[9][0])


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.attempts.append(time.monotonic())
        server.clients.add(self.client_address)
        server.responsive.wait()
        try:
            refusal = server.ingest(parse(self.path, self.headers, body))
        except Exception as error:
            server.violations.append(repr(error))
            refusal = INVALID
        answer = refusal.body() if refusal else b""
        self.send_response(refusal.status if refusal else 200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """A context manager. `refuse(upload)` may return a Refusal. Clear `responsive` to have it hang."""

    request_queue_size = 64

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.refuse = lambda upload: None
        self.uploads, self.attempts, self.violations, self.series, self.clients = [], [], [], set(), set()
        self.allowance, self.allowed_at = BURST, time.monotonic()
        self.lock = threading.Lock()
        self.responsive = threading.Event()
        self.responsive.set()

    def ingest(self, upload):
        if refusal := self.refuse(upload):
            return refusal
        with self.lock:
            return self.store(upload)

    def store(self, upload):
        now = time.monotonic()
        self.allowance = min(self.allowance + (now - self.allowed_at) * BYTES_A_SECOND, BURST)
        self.allowed_at = now
        if upload.size > self.allowance:
            return RATE_LIMITED
        self.allowance -= upload.size
        if len(self.series | upload.series) > MOST_SERIES:
            return SERIES_LIMITED
        self.series |= upload.series
        self.uploads.append(upload)
        return None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.responsive.set()
        self.shutdown()
        self.server_close()
        assert not self.violations
