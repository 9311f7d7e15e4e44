"""Measures every path beside its peer, in one run. docs/performance.md has the method and the current figures.

Crops and libraries are made on first use and kept in the work folder: about 25 GB for all sections.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

import crops
from features import features
from libraries import COREL, LARGE, MEDIUM, PHOTOS, SMALL, Report, Work, add_facts, some_ids
from running import BINARY, ROOT, Server, lookalike, median_ms, run_sections, seconds, started, times_ms
from searching import classic, descriptors, neural, plot


def http(work: Work) -> Report:
    by_id = [json.dumps({"id": name}).encode() for name in some_ids(PHOTOS, 1000)]
    by_picture = [path.read_bytes() for path in crops.photos(COREL)[::5]]
    cores = os.cpu_count() or 1
    uvicorn = [
        sys.executable,
        "-m",
        "uvicorn",
        "--factory",
        "python_peer:service",
        "--no-access-log",
        f"--workers={cores}",
    ]
    report = {}
    for name, bodies in (("by id", by_id), ("by picture", by_picture)):
        with lookalike(work.library(SMALL)) as server:
            ours = server.requests_per_second(bodies)
        with started(lambda port: [*uvicorn, "--host=127.0.0.1", f"--port={port}"], PEER_FOLDER=str(PHOTOS)) as peer:
            peer.call("POST", "/query", bodies[0])
            # Every worker must have loaded its table.
            time.sleep(3)
            theirs = peer.requests_per_second(bodies)
        report[name] = {"ours_per_second": ours, "peer_per_second": theirs, "times": ours / theirs}
    return report


def import_seconds(work: Work, folder: Path, over_http: bool) -> float:
    os.sync()
    with tempfile.TemporaryDirectory(dir=work.folder) as data:
        began = time.perf_counter()
        with lookalike(Path(data), "--matching", "off", *([] if over_http else [folder])) as server:
            if over_http:
                subprocess.run([BINARY, "import", folder, "--url", server.url], check=True, stdout=sys.stderr)
            server.settle()
            return time.perf_counter() - began


def imports(work: Work) -> Report:
    report = {}
    for folder in (COREL, PHOTOS):
        peer = [sys.executable, str(ROOT / "benches/python_peer.py"), str(folder)]
        runs = [
            (
                float(subprocess.check_output(peer)),
                import_seconds(work, folder, False),
                import_seconds(work, folder, True),
            )
            for _ in range(3)
        ]
        theirs, served, sent = map(statistics.median, zip(*runs, strict=True))
        report[folder.name] = {"peer_s": theirs, "serve_s": served, "import_s": sent, "times": theirs / served}
    return report


def during_import(work: Work) -> Report:
    calls = [("POST", "/query", {"id": name}) for name in some_ids(PHOTOS, 1000)]
    with tempfile.TemporaryDirectory(dir=work.folder) as data, lookalike(Path(data), PHOTOS) as server:
        server.settle()
        times: list[float] = []
        with subprocess.Popen([BINARY, "import", work.pictures(MEDIUM), "--url", server.url]) as importing:
            while (images := server.call("GET", "/stats")["images"]) < 3 * SMALL and importing.poll() is None:
                times += times_ms(server, calls[len(times) % 1000 :][:10])
                time.sleep(0.01)
            importing.terminate()
    return {"images_at_end": images, "p99_ms": statistics.quantiles(times, n=100)[-1], "slowest_ms": max(times)}


def rounds(work: Work) -> Report:
    names = some_ids(work.pictures(MEDIUM), 200)
    with lookalike(work.library(MEDIUM)) as server:
        add_facts(server, work.pictures(MEDIUM))
    with lookalike(work.library(MEDIUM)) as server:

        def queries(options: Callable[[], Report]) -> float:
            return median_ms(server, [("POST", "/query", {"id": name} | options()) for name in names])

        def priced(width: int) -> Report:
            low = random.randrange(10_000 - width)
            return {"filter": {"metadata": {"price": {"gte": low, "lt": low + width}}}}

        report = {"first page": queries(dict), "group_by": queries(lambda: {"group_by": "product"})}
        report["first use of a filter's key"] = median_ms(server, [("POST", "/query", {"id": names[0]} | priced(1))])
        for width in (1, 100, 5000):
            report[f"a new filter each time, matching {width / 100}%"] = queries(partial(priced, width))
        pages = [server.call("POST", "/query", {"id": name}) for name in names]
        report["next page"] = median_ms(server, [("GET", page["next"], None) for page in pages])
        shown = [(page["search_id"], [hit["id"] for hit in page["hits"]]) for page in pages]
        for method, descriptor in (("compose", "classic"), ("learn", "classic"), ("learn", "combined")):
            options = {"method": method, "descriptor": descriptor, "hide_judged": True}
            bodies = [
                {"search_id": one, "relevant": hits[:10], "irrelevant": hits[10:]} | options for one, hits in shown
            ]
            report[f"{method}, {descriptor}"] = median_ms(server, [("POST", "/feedback", body) for body in bodies])
        calls = [("GET", f"/labels/{quote(f'shelf {number}')}/suggestions", None) for number in range(100)]
        report["suggestions, 2,000 labelled"] = median_ms(server, calls)
    return report


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def label_edits(work: Work) -> Report:
    """2,000 edits, spread over 16 images that have 60 KB of metadata each."""
    with tempfile.TemporaryDirectory(dir=work.folder) as data, lookalike(Path(data)) as server:
        for number, photo in enumerate(crops.photos(COREL)[:16]):
            server.call("PUT", f"/images/{number}", photo.read_bytes())
            server.call("PATCH", f"/images/{number}", {"metadata": {"note": "x" * 60_000}})
        size, written = folder_bytes(Path(data)), server.written_bytes()
        # Answers count as written too, so this takes the route whose answers are short.
        edits = [{"ids": [f"{n % 16}"], "add": [f"label {n}"], "remove": [f"label {n - 16}"]} for n in range(2000)]
        edit_ms = median_ms(server, [("POST", "/annotate", edit) for edit in edits])
        return {
            "written_bytes": server.written_bytes() - written,
            "folder_growth_bytes": folder_bytes(Path(data)) - size,
            "edit_ms": edit_ms,
        }


def wide_filters(work: Work) -> Report:
    """The first filters after a start, at 20,000 images with 40 metadata keys each."""
    rng = random.Random(0)
    names = [path.relative_to(PHOTOS).as_posix() for path in crops.photos(PHOTOS)]
    with tempfile.TemporaryDirectory(dir=work.folder) as data:
        with lookalike(Path(data), PHOTOS) as server:
            server.settle()
            for start in range(0, len(names), 1000):
                entries = [
                    {"id": name, "metadata": {f"key{key}": rng.randrange(1000) for key in range(40)}}
                    for name in names[start : start + 1000]
                ]
                server.call("POST", "/import", {"entries": entries})
        filters: Report = {
            "40 keys": {f"key{key}": {"gte": 10} for key in range(40)},
            "100 unknown keys": {f"unknown{key}": 1 for key in range(100)},
        }
        with lookalike(Path(data)) as server:
            return {
                f"{name}, ms": median_ms(server, [("POST", "/query", {"id": names[0], "filter": {"metadata": keys}})])
                for name, keys in filters.items()
            }


def bulk_edits(work: Work) -> Report:
    """One label on each of 200,000 images: renamed, that undone, and the store compacted."""
    names = [path.relative_to(work.pictures(MEDIUM)).as_posix() for path in crops.photos(work.pictures(MEDIUM))]
    batches = [names[start : start + 10_000] for start in range(0, len(names), 10_000)]
    with lookalike(work.library(MEDIUM)) as server:
        labelling = times_ms(server, [("POST", "/annotate", {"ids": ids, "add": ["all"]}) for ids in batches])
        time.sleep(2)
        memory, written = server.reset_peak_memory(), server.written_bytes()
        report: Report = {"label_10000_ms": statistics.median(labelling)}
        report["rename_ms"] = median_ms(server, [("PATCH", "/labels/all", {"name": "every"})])
        report["rename_memory_bytes"] = server.peak_memory_bytes() - memory
        report["rename_written_bytes"] = server.written_bytes() - written
        change = server.call("GET", "/history?limit=1")["changes"][0]["id"]
        report["undo_ms"] = median_ms(server, [("POST", f"/history/{change}/undo", None)])
        times_ms(server, [("POST", "/annotate", {"ids": ids, "remove": ["all"]}) for ids in batches])
        report["compact_ms"] = median_ms(server, [("POST", "/compact", None)])
    return report


def list_all(server: Server) -> None:
    """Parses only the end of each page, since Python takes longer to parse one than the server to write it."""
    path = "/images?limit=1000"
    while path:
        page = server.open("GET", path, None).read()
        path = json.loads(b"{" + page[page.rindex(b'"next":') :])["next"]


def growth(work: Work) -> Report:
    uploads, report = [path.read_bytes() for path in crops.photos(COREL)[:200]], {}
    for size in (SMALL, MEDIUM, LARGE):
        data = work.library(size)
        # The first start after many writes has sled read them all, and may have to build the table's file.
        row: Report = {}
        began = time.perf_counter()
        with lookalike(data, "--matching", "off") as server:
            row["first_start_s"] = time.perf_counter() - began
            server.settle()
        began = time.perf_counter()
        with lookalike(data, "--matching", "off") as server:
            server.call("POST", "/query", uploads[0])
            row["start_s"] = time.perf_counter() - began
            server.call("PUT", "/images/new0", uploads[0])
            row["first_write_s"] = time.perf_counter() - began
            server.settle()
            time.sleep(2)
            row["unpageable_bytes_per_image"] = server.unpageable_bytes() / size
            thumbnails = [
                image["thumbnail"] + "?size=128" for image in server.call("GET", "/images?limit=200")["images"]
            ]
            row["thumbnail_ms"] = median_ms(server, [("GET", path, None) for path in thumbnails])
            row["labels_ms"] = median_ms(server, [("GET", "/labels", None)] * 50)
            row["list_all_s"] = seconds(partial(list_all, server))
            for path in ("/export", "/duplicates", *(["/backup"] if size < LARGE else [])):
                row[f"{path[1:]}_s"] = seconds(partial(server.download, path))
            row["upload_ms"] = median_ms(
                server, [("PUT", f"/images/new{n}", picture) for n, picture in enumerate(uploads)]
            )
            server.call("POST", "/refit")
            began, times, held = time.perf_counter(), [], [0]
            while server.call("GET", "/stats")["pending"]:
                times += times_ms(server, [("POST", "/query", {"id": f"new{random.randrange(200)}"})])
                held.append(server.unpageable_bytes())
                time.sleep(0.005)
            row |= {"refit_s": time.perf_counter() - began, "slowest_query_in_refit_ms": max(times, default=0)}
            row["unpageable_bytes_per_image_in_refit"] = max(held) / size
            times_ms(server, [("DELETE", f"/images/new{n}", None) for n in range(len(uploads))])
        report[f"{size}"] = row
    return report


def cargo_bench(name: str) -> Report:
    """Those that time a part of the library beside a Python peer, and print a table."""
    command = ["cargo", "bench", "-q", "--bench", name]
    table = subprocess.check_output(command, cwd=ROOT, env={"PYTHON": sys.executable} | dict(os.environ), text=True)
    return {"table": table.splitlines()}


def decoding(_: Work) -> Report:
    return cargo_bench("decode")


def embedding(_: Work) -> Report:
    return cargo_bench("neural")


def main() -> None:
    searching = (classic, neural, descriptors, http, rounds, wide_filters)
    writing = (imports, during_import, label_edits, bulk_edits)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="where to draw search time against library size")
    if "LOOKALIKE_BIN" not in os.environ:
        subprocess.run(["cargo", "build", "-q", "--release"], cwd=ROOT, check=True)
    reports = run_sections(parser, Work, (*searching, *writing, growth, features, decoding, embedding))
    if "classic" in reports and (path := parser.parse_args().plot):
        plot(reports["classic"], path)


if __name__ == "__main__":
    main()
