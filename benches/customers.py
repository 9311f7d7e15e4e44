"""Measures collections and callers' own vectors. docs/performance.md has the method and the figures."""

import argparse
import base64
import http.client
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chromadb
import numpy as np

import crops
from libraries import DATA, PHOTOS, SMALL, Report, Work
from running import BINARY, Server, lookalike, median_ms, run_sections, seconds, started, times_ms

COLLECTIONS, IMAGES_EACH = 1000, 100
QUERIES, TURNS = 1000, 5
CHROMA_ROUTES = "/api/v2/tenants/default_tenant/databases/default_database/collections"


@contextmanager
def chroma(folder: Path, ids: list[str], table: Any) -> Iterator[tuple[Server, str, float]]:
    """A loaded server, the path of its queries, and the seconds that the load took."""
    program = str(Path(sys.executable).with_name("chroma"))
    options = ["run", "--path", str(folder), "--host", "127.0.0.1", "--port"]
    with started(lambda port: [program, *options, str(port)], ANONYMIZED_TELEMETRY="False") as server:
        client = chromadb.HttpClient("127.0.0.1", server.port, settings=chromadb.Settings(anonymized_telemetry=False))
        collection = client.create_collection("photos", metadata={"hnsw:space": "cosine"}, embedding_function=None)
        size = client.get_max_batch_size()
        began = time.perf_counter()
        for start in range(0, len(ids), size):
            collection.add(ids[start : start + size], table[start : start + size])
        yield server, f"{CHROMA_ROUTES}/{collection.id}/query", time.perf_counter() - began


def vectors(work: Work) -> Report:
    ids = sorted((path.relative_to(PHOTOS).as_posix() for path in crops.photos(PHOTOS)), key=str.encode)
    table = np.load(DATA / "photos20k-dinov2.npy").astype(np.float32)
    chance = np.random.default_rng(0)
    queries = table[chance.choice(len(table), QUERIES, replace=False)]
    queries = queries + chance.normal(0, queries.std() / 2, queries.shape).astype(np.float32)
    with (
        tempfile.TemporaryDirectory(dir=work.folder) as name,
        chroma(Path(name) / "chroma", ids, table) as (peer, path, load),
    ):
        folder = Path(name)
        for_peer = [{"query_embeddings": [row.tolist()], "n_results": 16, "include": ["distances"]} for row in queries]
        their_calls = [("POST", path, json.dumps(one).encode()) for one in for_peer]
        their_hits = [peer.call(*call)["ids"][0] for call in their_calls]
        np.save(folder / "table.npy", table)
        (folder / "ids.jsonl").write_text("".join(json.dumps({"id": one}) + "\n" for one in ids))
        with lookalike(shutil.copytree(work.library(SMALL), folder / "data")) as server:
            server.settle()
            # Or the load's first sync would also write out that copy.
            os.sync()
            server.call("PUT", "/descriptors/own", {"dimensions": table.shape[1], "metric": "cosine"})
            command = [BINARY, "import", "--url", server.url, "--metadata", "ids.jsonl", "--vectors", "own=table.npy"]
            ours = {"load_s": seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))}
            ours["then_settling_s"] = seconds(server.settle)
            asked = [{"vector": row.tolist(), "descriptor": "own"} for row in queries]
            calls = [("POST", "/query", json.dumps(one).encode()) for one in asked]
            hits = [[hit["id"] for hit in server.call(*call)["hits"]] for call in calls]
            turns = [(median_ms(server, calls), median_ms(peer, their_calls)) for _ in range(TURNS)]
            ours["query_ms"], their_query = map(statistics.median, zip(*turns, strict=True))
            theirs = {"load_s": load, "query_ms": their_query}
            packed = [{"vector": base64.b64encode(row.tobytes()).decode(), "descriptor": "own"} for row in queries]
            batches = {"numbers": batch_beside_singles(server, asked), "base64": batch_beside_singles(server, packed)}
    unit = table.astype(np.float64) / np.linalg.norm(table, axis=1, keepdims=True)
    places = {one: place for place, one in enumerate(ids)}

    def recall(found: list[list[str]]) -> float:
        """Equal pictures tie, so a hit counts if it is as near as the true sixteenth."""
        all_cosines = zip(queries @ unit.T, found, strict=True)
        return statistics.mean(
            float(np.mean(row[[places[one] for one in page]] >= np.sort(row)[-16] - 1e-6)) for row, page in all_cosines
        )

    return {
        "lookalike": ours | {"recall": recall(hits)},
        "chroma": theirs | {"recall": recall(their_hits)},
        "times": {name: theirs[name] / ours[name] for name in theirs},
        "batch": batches,
    }


def batch_beside_singles(server: Server, queries: list[dict[str, Any]]) -> Report:
    singles = [("POST", "/query", json.dumps(one).encode()) for one in queries]
    batch = median_ms(server, [("POST", "/query/batch", json.dumps({"queries": queries}).encode())] * 5)
    one_by_one = statistics.median(sum(times_ms(server, singles)) for _ in range(5))
    return {"batch_ms": batch, "one_by_one_ms": one_by_one, "times": one_by_one / batch}


def many_collections(work: Work) -> Path:
    data = work.folder / "collections"
    if not data.exists():
        photos = crops.photos(PHOTOS)
        with lookalike(data.with_suffix(".part")) as server:
            for number in range(COLLECTIONS):
                server.call("PUT", f"/collections/{number}")
                with tempfile.TemporaryDirectory() as folder:
                    for place, photo in enumerate(random.Random(number).sample(photos, IMAGES_EACH)):
                        Path(folder, f"{place}.jpg").symlink_to(photo.resolve())
                    command = [BINARY, "import", folder, "--url", server.url, "--collection", str(number)]
                    subprocess.run(command, check=True, capture_output=True)
            while server.call("GET", f"/collections/{COLLECTIONS - 1}/stats")["pending"]:
                time.sleep(0.1)
        data.with_suffix(".part").rename(data)
    return data


def collections(work: Work) -> Report:
    data = many_collections(work)
    began = time.perf_counter()
    with lookalike(data) as server:
        report: Report = {"listens_s": time.perf_counter() - began}
        report["images"] = sum(one["images"] for one in server.call("GET", "/collections")["collections"])
        report["all_open_s"] = time.perf_counter() - began
        each = [("POST", f"/collections/{number}/query", {"id": "0.jpg"}) for number in range(COLLECTIONS)]
        report["first_query_ms"] = median_ms(server, each)
        time.sleep(10)
        report["peak_mb"] = server.peak_memory_bytes() >> 20
        report["quiet_p99_ms"] = beside_a_busy_one(server)
        return report


def beside_a_busy_one(server: Server) -> float:
    """The 99th percentile of one collection's queries while 64 clients send another batches as fast as they can."""
    stop = threading.Event()
    body = json.dumps({"queries": [{"id": "0.jpg", "descriptor": "combined"}] * QUERIES}).encode()

    def flood() -> None:
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        while not stop.is_set():
            connection.request("POST", "/collections/0/query/batch", body)
            connection.getresponse().read()

    clients = [threading.Thread(target=flood) for _ in range(64)]
    for client in clients:
        client.start()
    try:
        time.sleep(1)
        times = times_ms(server, [("POST", "/collections/1/query", {"id": "0.jpg"})] * 500)
    finally:
        stop.set()
        for client in clients:
            client.join()
    return statistics.quantiles(times, n=100)[-1]


if __name__ == "__main__":
    run_sections(argparse.ArgumentParser(description=__doc__), Work, [vectors, collections])
