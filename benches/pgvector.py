"""Measures `--index postgres` over two shard databases against the exact search of a server that shares its library.

    .ci/services python benches/pgvector.py FOLDER

FOLDER holds the pictures, such as those that benches/crops.py writes. Originals go to a temporary folder.
"""

import argparse
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

ADMIN = urlsplit(os.environ["LOOKALIKE_TEST_DATABASE_URL"])
SHARDS = ["bench_shard_a", "bench_shard_b"]
LIBRARY = "bench_library"
HITS = 16
LABELS = {"1 in 10": 10, "1 in 100": 100, "1 in 5000": 5000}


def url_of(database: str) -> str:
    return ADMIN._replace(path=f"/{database}").geturl()


def sql(database: str, statement: str) -> str:
    command = ["psql", "--quiet", "--tuples-only", "--no-align", url_of(database), "--command", statement]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Server:
    def __init__(self, stack: ExitStack, binary: Path, scratch: Path, index: str, *more: str) -> None:
        log = scratch / f"{index}.log"
        storage = ["--database-url", url_of(LIBRARY), "--blobs", (scratch / "blobs").as_uri(), "--index", index]
        with log.open("w") as stderr:
            self.process = subprocess.Popen(
                [binary, "serve", "--listen", "127.0.0.1:0", *storage, *more], stderr=stderr
            )
        stack.enter_context(self.process)
        stack.callback(self.process.kill)
        while not (address := re.search(r"listening on http://(\S+)\s", log.read_text())):
            if self.process.poll() is not None:
                raise SystemExit(log.read_text())
            time.sleep(0.1)
        self.address = address[1]

    def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        connection = http.client.HTTPConnection(self.address)
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
        response = connection.getresponse()
        if response.status != http.client.OK:
            raise SystemExit(response.read().decode())
        return json.load(response)

    def settle(self, work: str) -> None:
        started = time.monotonic()
        time.sleep(1)
        while (stats := self.call("/stats"))["pending"]:
            time.sleep(1)
        print(f"{work}: {stats['images']} images in {time.monotonic() - started:.0f} s", flush=True)

    def peak_megabytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024


def spread_over_shards() -> None:
    sql(LIBRARY, "CREATE EXTENSION postgres_fdw")
    for shard in SHARDS:
        place = f"host '{ADMIN.hostname}', port '{ADMIN.port}', dbname '{shard}'"
        login = f"user '{ADMIN.username}', password '{ADMIN.password}'"
        sql(LIBRARY, f"CREATE SERVER {shard} FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({place})")
        sql(LIBRARY, f"CREATE USER MAPPING FOR CURRENT_USER SERVER {shard} OPTIONS ({login})")
    sql(LIBRARY, f"CALL lookalike.partition_vectors(ARRAY{SHARDS})")


def compare(exact: Server, approximate: Server, ids: list[str], options: dict[str, Any]) -> str:
    found = 0
    times: dict[Server, list[float]] = {exact: [], approximate: []}
    for subject in ids:
        pages = []
        for server, taken in times.items():
            started = time.perf_counter()
            page = server.call("/query", {"id": subject, "limit": HITS, **options})
            taken.append(1000 * (time.perf_counter() - started))
            pages.append({hit["id"] for hit in page["hits"]})
        found += len(pages[0] & pages[1])
    median, slow = statistics.median(times[approximate]), statistics.quantiles(times[approximate], n=20)[-1]
    recall = found / HITS / len(ids)
    in_table = statistics.median(times[exact])
    return f"| `{json.dumps(options)}` | {recall:.3f} | {median:.0f} | {slow:.0f} | {in_table:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", type=Path, default=Path("target/release/lookalike"))
    parser.add_argument("--queries", type=int, default=200)
    arguments = parser.parse_args()
    folder: Path = arguments.folder
    ids = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    subjects = random.Random(0).sample(ids, arguments.queries)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for database in [LIBRARY, *SHARDS]:
            sql("postgres", f"CREATE DATABASE {database}")
        # The first server of this kind makes the vector table.
        with ExitStack() as briefly:
            Server(briefly, arguments.binary, scratch, "postgres")
        spread_over_shards()
        exact = Server(stack, arguments.binary, scratch, "memory", str(folder))
        exact.settle("imported")
        for label, one_in in LABELS.items():
            labelled = random.Random(one_in).sample(ids, max(HITS + 1, len(ids) // one_in))
            for start in range(0, len(labelled), 1000):
                exact.call("/annotate", {"ids": labelled[start : start + 1000], "add": [label]})
        approximate = Server(stack, arguments.binary, scratch, "postgres")
        approximate.settle("indexed")
        print(f"| Query | Recall@{HITS} | Median ms | p95 ms | `--index memory`, median ms |")
        for descriptor in ["classic", "regions", "mth", "layout", "combined"]:
            print(compare(exact, approximate, subjects, {"descriptor": descriptor}), flush=True)
        for label in LABELS:
            print(compare(exact, approximate, subjects, {"filter": {"labels": [label]}}), flush=True)
        print(f"peak memory: {approximate.peak_megabytes()} MB, and {exact.peak_megabytes()} MB with the table")
        for database in [LIBRARY, *SHARDS]:
            print(database, sql(database, "SELECT pg_size_pretty(pg_database_size(current_database()))"))


if __name__ == "__main__":
    main()
