"""Refusals by a real server whose memory the kernel has capped."""

import base64
import gzip
import resource
import socket
import struct
import zlib

import httpx2
import psutil
import pytest
import zstandard

from tests.service.samples import IMAGE, JSON, compact, conversation, refusal
from tests.support.histories import filler
from tests.support.servers import HOST, serve_process

MAX_BODY_BYTES = 10_000_000
HEADROOM_BYTES = 250_000_000
ZEROS = bytes(MAX_BODY_BYTES)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can cap another process")
    settings = {"api_key": "", "redis_url": "", "data_dir": tmp_path_factory.mktemp("data")}
    with (
        serve_process(max_body_bytes=MAX_BODY_BYTES, max_pages=200, **settings) as (
            url,
            process,
        ),
        httpx2.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        compact(http)
        cap_bytes = psutil.Process(process.pid).memory_info().vms + HEADROOM_BYTES
        resource.prlimit(process.pid, resource.RLIMIT_AS, (cap_bytes, cap_bytes))
        yield http
        compact(http)


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)]
)
def test_a_body_that_inflates_to_gigabytes(capped, encoding, pack):
    headers = JSON | {"Content-Encoding": encoding}
    refusal(capped.post("/compact", content=pack(ZEROS) * 400, headers=headers), 413)


def test_refused_bodies_are_freed_at_once(capped):
    bomb, headers = zstandard.compress(ZEROS) * 2, JSON | {"Content-Encoding": "zstd"}
    for _ in range(2 * HEADROOM_BYTES // MAX_BODY_BYTES):
        refusal(capped.post("/compact", content=bomb, headers=headers), 413)


def test_an_upload_of_unstated_length(capped):
    chunks = [ZEROS] * (HEADROOM_BYTES // MAX_BODY_BYTES + 5)
    refusal(capped.post("/compact", content=chunks, headers=JSON), 413)


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_nesting(capped, opening):
    body = opening * (MAX_BODY_BYTES // len(opening))
    assert "nested" in refusal(capped.post("/compact", content=body, headers=JSON), 400)["detail"]


def test_too_many_values_but_not_their_like_inside_a_string(capped):
    values = b"[]," * 2_500_000
    body = b'{"text": "\\\\", "request": [%b 0]}' % values
    assert "values" in refusal(capped.post("/compact", content=body, headers=JSON), 413)["detail"]
    body = b'{"text": "\\"%b", "style": "none"}' % values
    assert "style" in refusal(capped.post("/compact", content=body, headers=JSON), 400)["detail"]


def test_too_many_pages(capped):
    asked = {"text": filler(0, 2_000_000), "style": "1x1"}
    assert "pages" in refusal(capped.post("/compact", json=asked), 413)["detail"]


def test_a_tolerant_search_for_something_common(capped):
    archive = compact(capped, conversation(result="abc " * 200_000))["archive"]
    asked = {"q": "abc abc abc abx", "fuzzy": True}
    refusal(capped.get(f"/archives/{archive}/search", params=asked), 413)


def test_headers_without_end(capped):
    with socket.create_connection((HOST, capped.base_url.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n")
        with pytest.raises(ConnectionError):
            for _ in range(5000):
                connection.sendall(b"X-More: %b\r\n" % (b"x" * 10_000))


@pytest.mark.parametrize("side_px", [9000, 13_000, 2**30])
def test_an_image_is_measured_by_its_header_alone(capped, side_px):
    def chunk(kind, data):
        checksum = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + checksum

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side_px, side_px, 8, 6, 0, 0, 0))
    png = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"")) + chunk(b"IEND", b"")
    answer = compact(
        capped, conversation(attachment=IMAGE | {"data": base64.b64encode(png).decode()})
    )
    assert answer["report"]["applied"]


def test_an_offer_of_http_2_is_ignored(capped):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    compact(capped, headers=offer)
