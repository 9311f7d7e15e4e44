"""Starts servers on loopback for the benchmarks, and calls and loads them."""

import argparse
import http.client
import json
import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BINARY = os.environ.get("LOOKALIKE_BIN", str(ROOT / "target/release/lookalike"))
START_SECONDS = 300
LOAD_SECONDS = 5
Work = TypeVar("Work")

# Sends each file of a folder in turn as the body of POST /query.
WRK_SCRIPT = """
local requests, turn = {}, 0
init = function(args)
  for number = 1, tonumber(args[2]) do
    local file = io.open(args[1] .. "/" .. number, "rb")
    requests[number] = wrk.format("POST", "/query", nil, file:read("*a"))
    file:close()
  end
end
request = function()
  turn = turn % #requests + 1
  return requests[turn]
end
"""


class Server:
    def __init__(self, process: subprocess.Popen[bytes], port: int) -> None:
        self.process, self.port, self.url = process, port, f"http://127.0.0.1:{port}"
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.used = time.monotonic()

    def open(self, method: str, path: str, body: object = None) -> http.client.HTTPResponse:
        if time.monotonic() - self.used > 2:
            self.connection.close()
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        is_json = sent is not None and sent.startswith(b"{")
        self.connection.request(method, path, sent, {"Content-Type": "application/json"} if is_json else {})
        response = self.connection.getresponse()
        self.used = time.monotonic()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.read()!r}")
        return response

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.open(method, path, body).read() or "null")

    def download(self, path: str) -> None:
        response = self.open("GET", path)
        while response.read(1 << 20):
            pass

    def settle(self) -> None:
        while self.call("GET", "/stats")["pending"]:
            time.sleep(0.01)

    def wait_until_idle(self) -> None:
        """A start leaves a check of the store running, which nothing reports."""
        used = -1
        while used != (used := sum(map(int, Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15])) // 5):
            time.sleep(1.2)

    def memory_bytes(self) -> int:
        return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)]))

    def counter(self, file: str, name: str) -> int:
        return int(Path(f"/proc/{self.process.pid}/{file}").read_text().split(f"{name}:")[1].split()[0])

    def unpageable_bytes(self) -> int:
        """The memory that no file stands behind."""
        return 1024 * self.counter("status", "RssAnon")

    def written_bytes(self) -> int:
        """All that it has handed to the system, to files and sockets alike."""
        return self.counter("io", "wchar")

    def peak_memory_bytes(self) -> int:
        return 1024 * self.counter("status", "VmHWM")

    def reset_peak_memory(self) -> int:
        """Returns the memory that it has now, from which the peak starts again."""
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        return self.peak_memory_bytes()

    def requests_per_second(self, bodies: Sequence[bytes]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            for number, body in enumerate(bodies, 1):
                Path(folder, str(number)).write_bytes(body)
            Path(folder, "script.lua").write_text(WRK_SCRIPT)
            options = ["-t1", "-c32", f"-d{LOAD_SECONDS}s", "-s", f"{folder}/script.lua"]
            report = subprocess.check_output(["wrk", *options, self.url, "--", folder, str(len(bodies))], text=True)
        rate = re.search(r"Requests/sec:\s*(\S+)", report)
        if not rate or "Non-2xx" in report:
            raise RuntimeError(report)
        return float(rate[1])


@contextmanager
def started(command: Callable[[int], list[str]], **environment: str) -> Iterator[Server]:
    """Runs the command for a free port, until the block ends."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command(port), stdout=log, stderr=log, cwd=ROOT / "benches", env=os.environ | environment
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"the server did not start: {log.read().decode()}")
                time.sleep(0.005)
            yield Server(process, port)
        finally:
            process.terminate()
            process.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def lookalike(data: Path, *options: str | Path, **environment: str) -> Iterator[Server]:
    arguments = ["--data", str(data), *map(str, options)]
    with started(lambda port: [BINARY, "serve", "--listen", f"127.0.0.1:{port}", *arguments], **environment) as server:
        yield server


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def times_ms(server: Server, calls: Iterable[tuple[str, str, object]]) -> list[float]:
    """The time of each call in turn, as the client sees it."""
    times = []
    for call in calls:
        began = time.perf_counter()
        server.open(*call).read()
        times.append(1000 * (time.perf_counter() - began))
    return times


def median_ms(server: Server, calls: Iterable[tuple[str, str, object]]) -> float:
    return statistics.median(times_ms(server, calls))


def run_sections(
    parser: argparse.ArgumentParser, work_in: Callable[[Path], Work], known: Sequence[Callable[[Work], Any]]
) -> dict[str, Any]:
    """Runs those that the command line names, and prints and returns their reports."""
    sections = {one.__name__: one for one in known}
    parser.add_argument("sections", nargs="*", default=sections, help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--work", type=Path, default=ROOT / "target/compare")
    arguments = parser.parse_args()
    reports = {}
    for name in arguments.sections:
        report = reports[name] = sections[name](work_in(arguments.work.resolve()))
        rounded = json.loads(json.dumps(report), parse_float=lambda number: float(f"{float(number):.3g}"))
        print(json.dumps({name: rounded}, indent=1), flush=True)
    return reports
