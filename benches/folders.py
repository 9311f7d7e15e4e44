"""Measures a watched folder. docs/performance.md has the method and the figures."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from libraries import DATA, MEDIUM, Report, Work
from running import Server, lookalike, run_sections, seconds

LARGE_PHOTOS = 120


def large_photos(work: Work) -> Path:
    """Different 12 MP JPEGs, cut from two phone photos."""
    folder = work.folder / "large"
    if not folder.exists():
        folder.mkdir()
        photos = [Image.open(path) for path in sorted((DATA / "large").glob("IMG_*"))]
        for number in range(LARGE_PHOTOS):
            photo = photos[number % len(photos)]
            shifted = photo.transform(photo.size, Image.Transform.AFFINE, (0.7, 0, 9 * number, 0, 0.7, 7 * number))
            shifted.save(folder / f"{number}.jpg", quality=92, exif=photo.info["exif"])
    return folder


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def first_scan(work: Work) -> Report:
    folder = large_photos(work)
    times: dict[str, list[float]] = {"watched": [], "copied": []}
    shares = {}
    for name, options in [("watched", ["--watch"]), ("copied", [])] * 3:
        with tempfile.TemporaryDirectory(dir=work.folder) as data:
            os.sync()
            began = time.perf_counter()
            with lookalike(Path(data), *options, folder) as server:
                while server.call("GET", "/stats")["work"]["imports"]:
                    time.sleep(0.01)
                times[name].append(time.perf_counter() - began)
                for number in range(LARGE_PHOTOS):
                    server.download(f"/images/{number}.jpg/thumbnail")
            shares[name] = size(Path(data)) / size(folder)
    return {name: {"s": statistics.median(times[name]), "share_of_disk": shares[name]} for name in times}


def await_image(server: Server, name: str) -> None:
    while not server.call("GET", "/images?filter=" + quote(f'{{"id": {{"in": ["{name}"]}}}}'))["total"]:
        time.sleep(0.02)


def following(work: Work) -> Report:
    folder, data = work.pictures(MEDIUM), work.folder / "watched"
    options = ["--watch", str(folder), "--matching", "off"]
    with lookalike(data, *options) as server:
        server.settle()
    with lookalike(data, *options) as server:
        read = server.counter("io", "rchar")
        report: Report = {"scan_after_start_s": seconds(server.settle)}
        report["read_mb"] = (server.counter("io", "rchar") - read) >> 20
        first = next(folder.rglob("*.jpg"))
        first.rename(folder / "moved.jpg")
        report["move_shows_s"] = seconds(lambda: await_image(server, "moved.jpg"))
        (folder / "moved.jpg").rename(first)
        await_image(server, first.relative_to(folder).as_posix())
        return report


if __name__ == "__main__":
    run_sections(argparse.ArgumentParser(description=__doc__), Work, [first_scan, following])
