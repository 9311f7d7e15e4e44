"""The server's `search_ms` beside FAISS, over the vectors that the server exports."""

import io
import itertools
import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import crops
import faiss_peer
from faiss_peer import K, Matrix
from libraries import MEDIUM, SMALL, Report, Work, some_ids
from running import Server, lookalike

QUERIES = 200
# The two sides take turns, and each keeps its median.
ROUNDS = 5
# These sort after every other id, so their rows come last.
QUERY_PREFIX = "~query"
SUBJECTS = ["a red bus", "a mountain lake", "an old street", "a sailing boat", "a sleeping cat", "a pine forest"]
SUBJECTS += ["a tall building", "an aeroplane", "a wrist watch", "a glacier"]
SETTINGS = ["", " at night", " in the snow", " from above", " at sunset"]


@dataclass
class Case:
    """The same queries, for the server and as vectors."""

    bodies: list[bytes]
    vectors: Matrix
    leaves_itself_out: bool = False


def exported(server: Server, descriptor: str) -> Matrix:
    matrix: Matrix = np.load(io.BytesIO(server.open("GET", f"/export?format=npy&descriptor={descriptor}").read()))
    return matrix


def by_vectors(vectors: Matrix, descriptor: str) -> Case:
    return Case([json.dumps({"vector": row.tolist(), "descriptor": descriptor}).encode() for row in vectors], vectors)


def by_outside_pictures(server: Server, folder: Path, descriptor: str) -> Case:
    """They are in the library only for as long as it takes to read their vectors."""
    photos = crops.photos(folder)
    paths = {f"/images/{QUERY_PREFIX}{n}": photo for n, photo in enumerate(photos[:: len(photos) // QUERIES])}
    for path, photo in paths.items():
        server.call("PUT", path, photo.read_bytes())
    vectors = exported(server, descriptor)[-len(paths) :].copy()
    for path in paths:
        server.call("DELETE", path)
    return by_vectors(vectors, descriptor)


def by_texts(server: Server, table: Matrix, rows: dict[str, int]) -> Case:
    """No route gives a text's vector, but its distances to enough rows fix it."""
    vectors = []
    for words in itertools.product(SUBJECTS, SETTINGS):
        page = server.call("POST", "/query", {"text": "".join(words), "limit": 1000})
        hits = page["hits"] + server.call("GET", page["next"])["hits"]
        near = table[[rows[hit["id"]] for hit in hits]].astype(np.float64)
        products = ((near**2).sum(axis=1) + 1 - [hit["distance"] for hit in hits]) / 2
        vectors.append(np.linalg.lstsq(near, products)[0])
    return by_vectors(np.array(vectors, dtype=np.float32), "neural")


def mean_search_ms(server: Server, bodies: Sequence[bytes]) -> float:
    """Back to back in one batch, as a peer is in its loop. Each search still has one thread."""
    results = server.call("POST", "/query/batch", b'{"queries": [%b]}' % b",".join(bodies))["results"]
    return float(statistics.mean(result["stats"]["search_ms"] for result in results))


def taking_turns(server: Server, case: Case, peer: faiss_peer.Index) -> Report:
    """One request at a time, and the peer's query after each, so that neither finds the caches as it left them."""
    pairs = [
        (server.call("POST", "/query", body)["stats"]["search_ms"], faiss_peer.mean_ms(peer, vector[None]))
        for _ in range(ROUNDS)
        for body, vector in zip(case.bodies, case.vectors, strict=True)
    ]
    ours, theirs = np.median(pairs, axis=0)
    return {"ours_ms": ours, "hnsw_ms": theirs, "times_hnsw": theirs / ours}


def beside(server: Server, case: Case, exact: Report, graphs: Report) -> Report:
    truth = exact["Flat"].search(case.vectors, K + 1)[0]
    found = [[hit["distance"] for hit in server.call("POST", "/query", body)["hits"]] for body in case.bodies]
    expected = truth[:, 1:] if case.leaves_itself_out else truth[:, :K]
    report: Report = {"same_neighbours": int(np.isclose(found, expected, rtol=1e-3, atol=1e-4).all(axis=1).sum())}
    report["exact"] = faiss_peer.fastest(exact, case.vectors)
    peers = {"exact": exact[report["exact"]]}
    good = {name: one for name, one in graphs.items() if faiss_peer.reaches_recall(one, case.vectors, truth[:, :K])}
    if good:
        name = faiss_peer.fastest(good, case.vectors)
        peers["hnsw"] = good[name]
        report["hnsw"] = f"{name}, efSearch {good[name].hnsw.efSearch}"
    times: dict[str, list[float]] = {name: [] for name in ("ours", *peers)}
    for _ in range(ROUNDS):
        # Each side's first pass brings its data back into the cache.
        mean_search_ms(server, case.bodies)
        times["ours"].append(mean_search_ms(server, case.bodies))
        for name, peer in peers.items():
            faiss_peer.mean_ms(peer, case.vectors if name == "hnsw" else case.vectors[:20])
            times[name].append(faiss_peer.mean_ms(peer, case.vectors))
    if good:
        report["one by one"] = taking_turns(server, case, peers["hnsw"])
    medians = {name: statistics.median(rounds) for name, rounds in times.items()}
    report |= {f"{name}_ms": median for name, median in medians.items()}
    return report | {f"times_{name}": medians[name] / medians["ours"] for name in peers}


def beside_faiss(work: Work, size: int, descriptor: str, *model: str) -> Report:
    data = work.library(size, *model)
    with lookalike(data, "--matching", "off") as server:
        server.settle()
        outside = by_outside_pictures(server, work.queries(size), descriptor)
        table = exported(server, descriptor)
        rows = {json.loads(line)["id"]: row for row, line in enumerate(server.open("GET", "/export"))}
        ids = some_ids(work.pictures(size), QUERIES)
        bodies = [json.dumps({"id": name, "descriptor": descriptor}).encode() for name in ids]
        stored = Case(bodies, table[[rows[name] for name in ids]], leaves_itself_out=True)
        cases = {"stored": stored, "outside": outside}
        if "siglip" in model:
            cases["text"] = by_texts(server, table, rows)
    folder = work.folder / f"graphs-{data.name}"
    folder.mkdir(exist_ok=True)
    graphs = faiss_peer.graphs(table, folder)
    exact = faiss_peer.exact_indexes(table)
    report = {}
    for instruction_set in faiss_peer.instruction_sets():
        faiss_peer.use(instruction_set)
        with lookalike(data, "--matching", "off", LOOKALIKE_SIMD=instruction_set) as server:
            server.settle()
            server.wait_until_idle()
            report[instruction_set] = {name: beside(server, case, exact, graphs) for name, case in cases.items()}
    return report


def classic(work: Work) -> Report:
    return {f"{size}": beside_faiss(work, size, "classic") for size in (SMALL, MEDIUM)}


def neural(work: Work) -> Report:
    return {model: beside_faiss(work, SMALL, "neural", "--model", model) for model in ("dinov2", "siglip")}


def descriptors(work: Work) -> Report:
    """Each by stored images, beside `classic` and beside the scan without bounds."""
    ids = some_ids(work.pictures(MEDIUM), QUERIES)
    names = ("classic", "regions", "mth", "layout", "combined")

    def bodies(name: str, algorithm: str = "efvqcs") -> list[bytes]:
        return [json.dumps({"id": one, "descriptor": name, "algorithm": algorithm}).encode() for one in ids]

    report = {}
    for instruction_set in faiss_peer.instruction_sets():
        with lookalike(work.library(MEDIUM), LOOKALIKE_SIMD=instruction_set) as server:
            mean_search_ms(server, bodies("combined"))
            server.wait_until_idle()
            rounds = [[mean_search_ms(server, bodies(name)) for name in names] for _ in range(3 * ROUNDS)]
            medians = np.median(rounds, axis=0)
            for name, fast in zip(names, medians, strict=True):
                full = mean_search_ms(server, bodies(name, "full")[:20])
                row = {"ms": fast, "of_classic": fast / medians[0], "times_full": full / fast}
                report[f"{name}, {instruction_set}"] = row
    return report


def plot(report: Report, path: Path) -> None:
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 2, figsize=(7.2, 2), layout="constrained", sharey=True)
    sides = {"exact_ms": "FAISS, fastest exact", "hnsw_ms": "FAISS HNSW, recall 0.99", "ours_ms": "Lookalike, exact"}
    for panel, size in zip(panels, (SMALL, MEDIUM), strict=True):
        times = [report[f"{size}"]["avx2"]["outside"][key] for key in sides]
        bars = panel.barh(list(sides.values()), times, color=["#9aa3ad", "#9aa3ad", "#1f6feb"])
        panel.bar_label(bars, fmt="%.2g", padding=3)
        panel.set(title=f"{size:,} images, ms a query", xlim=(0, 1.2 * max(times)), xticks=[], frame_on=False)
        panel.tick_params(left=False)
    figure.savefig(path, dpi=110)
