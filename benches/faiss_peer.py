"""FAISS's indexes, each at its best setting, asked one query at a time on one thread."""

import os
import time
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Index = Any

K = 16
RECALL = 0.99
TRAINING_ROWS = 50_000
# Levels and batch size; the best one differs with the data.
PANORAMA_SETTINGS = ("4_1024", "8_128", "8_1024", "16_1024", "32_1024")
# Links to a node, and the effort of finding them.
HNSW_SETTINGS = ((32, 40), (16, 200))
SEARCH_EFFORTS = [round(K * 1.15**step) for step in range(45)]


def instruction_sets() -> list[str]:
    """As Lookalike names them."""
    return [name for name in ("avx2", "avx512") if faiss.SIMDConfig.is_simd_level_available(level(name))]


def level(name: str) -> Any:
    return getattr(faiss, f"SIMDLevel_{name.upper()}")


def use(instruction_set: str) -> None:
    faiss.SIMDConfig.set_level(level(instruction_set))


def built(factory: str, table: Matrix, effort: int = 0) -> Index:
    faiss.omp_set_num_threads(os.cpu_count() or 1)
    index: Index = faiss.index_factory(table.shape[1], factory)
    if effort:
        index.hnsw.efConstruction = effort
    index.train(table[:: max(1, len(table) // TRAINING_ROWS)])
    index.add(table)
    faiss.omp_set_num_threads(1)
    return index


def exact_indexes(table: Matrix) -> dict[str, Index]:
    factories = ["Flat", *(f"PCA{table.shape[1]},FlatL2Panorama{setting}" for setting in PANORAMA_SETTINGS)]
    return {factory: built(factory, table) for factory in factories}


def graphs(table: Matrix, folder: Path) -> dict[str, Index]:
    """They are slow to build, so they are kept."""
    paths = {folder / f"HNSW{links}-{effort}": (links, effort) for links, effort in HNSW_SETTINGS}
    for path, (links, effort) in paths.items():
        if not path.exists():
            faiss.write_index(built(f"HNSW{links}", table, effort), str(path))
    return {path.name: faiss.read_index(str(path)) for path in paths}


def reaches_recall(graph: Index, queries: Matrix, truth: Matrix) -> bool:
    """Sets the least effort that does. A tie with the last true neighbour counts as found."""
    for graph.hnsw.efSearch in SEARCH_EFFORTS:
        if np.mean(graph.search(queries, K)[0] <= truth[:, -1:] * 1.00001 + 1e-7) >= RECALL:
            return True
    return False


def mean_ms(index: Index, queries: Matrix) -> float:
    rows = list(queries[:, None])
    began = time.perf_counter()
    for row in rows:
        index.search(row, K)
    return (time.perf_counter() - began) * 1000 / len(rows)


def fastest(indexes: dict[str, Index], queries: Matrix) -> str:
    return min(indexes, key=lambda name: min(mean_ms(indexes[name], queries[:40]) for _ in range(2)))
