"""Times FAISS's exact indexes on the matrices of `cargo bench --bench search`, one query at a time on one thread."""

import argparse
import json
import time
from pathlib import Path

import faiss
import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

# Levels and batch size; the best one differs with the data.
PANORAMA_SETTINGS = ("4_1024", "8_128", "8_1024", "16_1024", "32_1024")
LEAST_SECONDS = 0.5
TRAINING_ROWS = 50_000


def measure(factory: str, table: Matrix, queries: Matrix, k: int) -> tuple[float, list[list[int]]]:
    """Milliseconds a query, and each query's rows."""
    faiss.omp_set_num_threads(2)
    index = faiss.index_factory(table.shape[1], factory)
    index.train(table[:: max(1, len(table) // TRAINING_ROWS)])
    index.add(table)
    faiss.omp_set_num_threads(1)
    index.search(queries[:1], k)
    started, runs = time.perf_counter(), 0
    while runs == 0 or time.perf_counter() - started < LEAST_SECONDS:
        found = [index.search(query[None], k)[1][0] for query in queries]
        runs += len(queries)
    return (time.perf_counter() - started) * 1000 / runs, [rows.tolist() for rows in found]


def same_neighbours(table: Matrix, queries: Matrix, ours: list[list[int]], theirs: list[list[int]]) -> int:
    """How many queries got the same distances from both; tied rows may differ."""

    def distances(query: Matrix, rows: list[int]) -> NDArray[np.float64]:
        return np.sort(((table[rows].astype(np.float64) - query) ** 2).sum(axis=1))

    pairs = zip(queries, ours, theirs, strict=True)
    return sum(np.allclose(distances(query, a), distances(query, b), rtol=1e-5) for query, a, b in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, required=True)
    parser.add_argument("--queries", type=Path, required=True)
    parser.add_argument("--k", type=int, default=16)
    parser.add_argument("--ours", type=Path, help="the --out file of the Rust benchmark, to compare neighbours with")
    parser.add_argument("--flat-only", action="store_true")
    arguments = parser.parse_args()
    table, queries = np.load(arguments.table), np.load(arguments.queries)
    flat, rows = measure("Flat", table, queries, arguments.k)
    report: dict[str, object] = {"faiss": faiss.__version__, "simd": faiss.SIMDConfig.get_level_name(), "flat_ms": flat}
    if not arguments.flat_only:
        factories = [f"PCA{table.shape[1]},FlatL2Panorama{setting}" for setting in PANORAMA_SETTINGS]
        timed = [(measure(factory, table, queries, arguments.k)[0], factory) for factory in factories]
        report["panorama_ms"], report["panorama"] = min(timed)
    if arguments.ours:
        ours = json.loads(arguments.ours.read_text())
        report["ours_ms"] = ours["ms_per_query"]
        report["same_neighbours"] = f"{same_neighbours(table, queries, ours['rows'], rows)}/{len(queries)}"
    print(json.dumps(report))


if __name__ == "__main__":
    main()
