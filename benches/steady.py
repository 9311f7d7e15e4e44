"""Measures how the server bears the worst legal requests. docs/performance.md has the method and the figures."""

import argparse
import http.client
import json
import shutil
import socket
import statistics
import struct
import tempfile
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from libraries import COREL, SMALL, Report, Work
from running import BINARY, Server, lookalike, run_sections, seconds, started, times_ms

CAP = 1 << 30
SIEGE_SECONDS = 40
LONG_TEXT = "x" * 60_000
HUGE_SIDE = 15_800


def huge_png() -> bytes:
    """Of 16-bit RGBA, which is 2 GB when it is decoded."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    deflater = zlib.compressobj(1)
    row = b"\0" + b"\xc8\0\x5a\0\x0a\0\xff\xff" * HUGE_SIDE
    pixels = b"".join(deflater.compress(row) for _ in range(HUGE_SIDE)) + deflater.flush()
    header = struct.pack(">IIBBBBB", HUGE_SIDE, HUGE_SIDE, 16, 6, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def status_of(server: Server, method: str, path: str, body: bytes | None = None) -> int:
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path, body)
    response = connection.getresponse()
    response.read()
    connection.close()
    return response.status


def opened(server: Server, head: str, body: bytes = b"") -> socket.socket:
    wire = socket.create_connection(("127.0.0.1", server.port))
    wire.sendall(f"{head}\r\nHost: localhost\r\n\r\n".encode() + body)
    return wire


def leave_unread(server: Server) -> int:
    with opened(server, "GET /images?limit=1000 HTTP/1.1") as wire:
        status = int(wire.recv(12)[9:])
        time.sleep(10)
    return status


def trickle(server: Server) -> str:
    with opened(server, "POST /query HTTP/1.1\r\nTransfer-Encoding: chunked") as wire:
        for _ in range(SIEGE_SECONDS):
            wire.sendall(b"3000\r\n" + bytes(0x3000) + b"\r\n")
            time.sleep(1)
    return "left"


def ask_and_leave(server: Server, body: bytes) -> str:
    with opened(server, f"POST /query HTTP/1.1\r\nContent-Length: {len(body)}", body):
        time.sleep(1)
    return "left"


def attacks(server: Server, subject: str) -> dict[str, tuple[int, Callable[[], object]]]:
    """Each kind of request, and how many clients repeat it."""

    def query(condition_of: dict[str, object]) -> bytes:
        return json.dumps({"id": subject, "filter": {"metadata": condition_of}}, separators=(",", ":")).encode()

    large_filter = query({f"key{key}": {"in": list(range(10_000))} for key in range(100)})
    slow_filter = {"any": [{"metadata": {"text": "x" * 300}}] * 2000}
    swelling = b'{"nonsense":[' + b'{"":0},' * 2_390_000 + b"0]}"
    picture = huge_png()
    large_photo = next(COREL.glob("*/*.jpg")).read_bytes() + bytes(30 << 20)
    send = partial(status_of, server)
    return {
        "large filters": (7, lambda: send("POST", "/query", large_filter)),
        "swelling JSON": (1, lambda: send("POST", "/query", swelling)),
        "huge queries": (2, lambda: send("POST", "/query", picture)),
        "huge uploads": (1, lambda: send("POST", "/upload", picture + str(time.time()).encode())),
        "large uploads": (1, lambda: send("PUT", "/images/large", large_photo)),
        "unread listings": (30, lambda: leave_unread(server)),
        "slow bodies": (6, lambda: trickle(server)),
        "slow filters": (
            4,
            partial(ask_and_leave, server, json.dumps({"id": subject, "filter": slow_filter}).encode()),
        ),
    }


def besiege(server: Server, ids: list[str]) -> Report:
    kinds = attacks(server, ids[0])
    outcomes: dict[str, list[object]] = {name: [] for name in kinds}
    end = time.monotonic() + SIEGE_SECONDS

    def repeat(name: str) -> None:
        while time.monotonic() < end:
            try:
                outcomes[name].append(kinds[name][1]())
            except OSError as error:
                outcomes[name].append(type(error).__name__)
            time.sleep(0.1)

    threads = [threading.Thread(target=repeat, args=[name]) for name, (count, _) in kinds.items() for _ in range(count)]
    for thread in threads:
        thread.start()
    photo = next(COREL.glob("*/*.jpg")).read_bytes()
    times: dict[str, list[float]] = {"by id": [], "by picture": [], "stats": []}
    while time.monotonic() < end:
        calls = [("POST", "/query", {"id": ids[len(times["stats"]) % len(ids)]}), ("POST", "/query", photo)]
        for kind, taken in zip(times.values(), times_ms(server, [*calls, ("GET", "/stats", None)]), strict=True):
            kind.append(taken)
        time.sleep(0.005)
    for thread in threads:
        thread.join()
    report: Report = {name: Counter(map(str, found)) for name, found in outcomes.items()}
    for name, all_times in times.items():
        report[name] = {"p99_ms": statistics.quantiles(all_times, n=100)[98], "slowest_ms": max(all_times)}
    return report


def siege(work: Work) -> Report:
    """All at once, on a server whose allocations fail past 1 GB."""
    with tempfile.TemporaryDirectory(dir=work.folder) as scratch:
        data = shutil.copytree(work.library(SMALL), Path(scratch, "data"))
        capped = ["prlimit", f"--data={CAP}", BINARY, "serve", "--data", str(data), "--listen"]
        with started(lambda port: [*capped, f"127.0.0.1:{port}"]) as server:
            ids = [image["id"] for image in server.call("GET", "/images?limit=1000")["images"]]
            for first in range(0, len(ids), 100):
                entries = [{"id": one, "metadata": {"text": LONG_TEXT}} for one in ids[first : first + 100]]
                server.call("POST", "/import", {"entries": entries})
            server.settle()
            plain = [image["id"] for image in server.call("GET", "/images?limit=1000&after=scenes")["images"]]
            before = server.memory_bytes()
            report = besiege(server, plain) | {"before_mb": before >> 20}
            time.sleep(5)
            return report | {"peak_mb": server.peak_memory_bytes() >> 20, "idle_mb": server.memory_bytes() >> 20}


def follow(server: Server, subject: str, pages: int) -> None:
    page = server.call("POST", "/query", {"id": subject, "limit": 100})
    for _ in range(pages - 1):
        page = server.call("GET", page["next"])


def tenfold(work: Work) -> Report:
    """How many times as long ten times the size takes."""
    with tempfile.TemporaryDirectory(dir=work.folder) as scratch:
        data = shutil.copytree(work.library(SMALL), Path(scratch, "data"))
        with lookalike(data) as server:
            server.settle()
            ids = [image["id"] for image in server.call("GET", "/images?limit=1000")["images"]]

            def new_labels(count: int) -> None:
                entries = [{"id": one, "labels": [f"{count} {one} {n}" for n in range(20)]} for one in ids[:count]]
                server.call("POST", "/import", {"entries": entries})

            def many_labels(count: int) -> None:
                chosen = ids[:200] if count < 500 else ids[200:400]
                server.call("POST", "/annotate", {"ids": chosen, "add": [f"{count} {n}" for n in range(count)]})

            report = {}
            sized: dict[str, tuple[int, Callable[[int], None]]] = {
                "pages": (12, partial(follow, server, ids[0])),
                "entries with new labels": (100, new_labels),
                "labels in one annotation": (90, many_labels),
            }
            for name, (size, job) in sized.items():
                small, large = seconds(partial(job, size)), seconds(partial(job, 10 * size))
                report[name] = {"small_s": small, "large_s": large, "times": large / small}
            return report


if __name__ == "__main__":
    run_sections(argparse.ArgumentParser(description=__doc__), Work, [siege, tenfold])
