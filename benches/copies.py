"""Measures duplicates and matching through the server, beside PDQ and beside OpenCV's ORB with FAISS.

docs/copies.md has the method and the current figures. Each seed gives other photos and other edits.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import copies_peers
import crops
from libraries import COREL, DATA, MEDIUM, PHOTOS, SMALL, Report, Work
from running import ROOT, Server, lookalike, median_ms, seconds

EDITED_PHOTOS = 200
INVOICES = 5000


def edited(work: Work, source: Path, seed: int) -> dict[Path, str]:
    """Each edited copy, with its original's path below the source."""
    folder = work.folder / f"edits-{source.name}-{seed}"
    if not (folder / "truth.json").exists():
        tool = DATA.parent / "tools/edits.py"
        subprocess.run([sys.executable, tool, source, folder, str(EDITED_PHOTOS), str(seed)], check=True)
    return {folder / copy: original for copy, original in json.loads((folder / "truth.json").read_text()).items()}


def matched(server: Server, picture: Path) -> dict[str, str]:
    return {match["id"]: match["kind"] for match in server.call("POST", "/match", picture.read_bytes())["matches"]}


def by_edit(truth: dict[Path, str], is_found: Callable[[Path, str], bool]) -> Report:
    outcomes = defaultdict(list)
    for copy, original in truth.items():
        outcomes[copy.parent.name].append(is_found(copy, original))
    rates = {edit: statistics.mean(found) for edit, found in outcomes.items()}
    return rates | {"mean": statistics.mean(rates.values())}


def recall(work: Work, seed: int) -> Report:
    truth = edited(work, COREL, seed)
    originals = sorted(set(truth.values()))
    strangers = [photo for photo in crops.photos(COREL) if photo.relative_to(COREL).as_posix() not in originals]
    with tempfile.TemporaryDirectory(dir=work.folder) as data, lookalike(Path(data), PHOTOS) as server:
        server.settle()
        alarms = {f"{photo}": found for photo in crops.photos(COREL) if (found := matched(server, photo))}
        for name in originals:
            server.call("PUT", f"/images/{name.replace('/', '%2F')}", (COREL / name).read_bytes())
        ours = by_edit(truth, lambda copy, original: original in matched(server, copy))
        shots = {f"{one}": matched(server, one) for one in strangers if f"{one}" not in alarms}
    hashes = {name: copies_peers.pdq_hash(COREL / name) for name in originals}
    return {
        "lookalike": ours,
        "pdq": by_edit(truth, lambda copy, original: copies_peers.pdq_matches(copy, hashes[original])),
        "matches of all 1,000 photos in photos20k alone": alarms,
        f"matches of the other {len(strangers)} among the originals": {
            one: hits for one, hits in shots.items() if hits
        },
    }


def speed(work: Work, seed: int) -> Report:
    pictures = [copy.read_bytes() for copy in random.Random(seed).sample(sorted(edited(work, COREL, seed)), 300)]
    ours = subprocess.check_output(["cargo", "bench", "-q", "--bench", "keypoints", "--", COREL], cwd=ROOT)
    theirs = copies_peers.describe_ms(crops.photos(COREL))
    report: Report = {"describe": {"ours_ms": float(ours), "orb_ms": theirs, "times": theirs / float(ours)}}
    for size in (SMALL, MEDIUM):
        with lookalike(work.library(size)) as server:
            server.settle()
            server.call("GET", "/duplicates")
            time.sleep(4)
            server.wait_until_idle()
            memory = server.unpageable_bytes()
            row = {"first_ms": median_ms(server, [("POST", "/match", pictures[0])])}
            time.sleep(4)
            row["memory_bytes_per_image"] = (server.unpageable_bytes() - memory) / size
            row["ours_ms"] = median_ms(server, [("POST", "/match", picture) for picture in pictures])
        row["orb_ms"] = copies_peers.answer_ms(crops.photos(work.pictures(size)), pictures[:30])
        report[f"answer at {size}"] = row | {"times": row["orb_ms"] / row["ours_ms"]}
    return report


def draw_invoice(number: int, path: Path) -> None:
    rng = random.Random(number)
    page = Image.new("RGB", (827, 1169), "white")
    pen = ImageDraw.Draw(page)
    small, large = ImageFont.load_default(18), ImageFont.load_default(40)
    pen.rectangle((0, 0, 827, 110), "#14408a")
    pen.text((60, 30), "Example Supplies  INVOICE", "white", large)
    pen.text((60, 150), f"No. {number}", "black", small)
    pen.line((60, 280, 770, 280), "black", 2)
    for row in (300, 340):
        pen.text((60, row), "".join(rng.choices("abcdefghiklmnoprstuw    ", k=40)), "black", small)
        pen.text((690, row), f"{rng.uniform(1, 999):.2f}", "black", small)
    pen.text((560, 900), f"Total {rng.uniform(1, 9999):.2f}", "black", small)
    page.save(path, compress_level=1)
    if number % 100 == 0:
        page.resize((413, 584)).save(path.with_suffix(".jpg"), quality=80)


def invoices(work: Work, _: int) -> Report:
    """One in a hundred has a copy at half the size."""
    folder = work.folder / "invoices"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=work.folder))
        for number in range(INVOICES):
            draw_invoice(number, draft / f"{number}.png")
        shutil.move(draft, folder)
    with tempfile.TemporaryDirectory(dir=work.folder) as data:
        began = time.perf_counter()
        with lookalike(Path(data), folder) as server:
            server.settle()
            report: Report = {"import_and_compare_s": time.perf_counter() - began}
        with lookalike(Path(data)) as server:
            report["duplicates_s"] = seconds(lambda: server.call("GET", "/duplicates"))
            groups = server.call("GET", "/duplicates?limit=1000")["groups"]
            report["groups"] = len(groups)
            report["false_groups"] = sum(len({Path(name).stem for name in group}) > 1 for group in groups)
            some = [f"{number}.png" for number in range(1, INVOICES, 25)]
            report["by_id_ms"] = median_ms(server, [("POST", "/query", {"id": name}) for name in some])
            for path in ("/query", "/match"):
                calls = [("POST", path, (folder / name).read_bytes()) for name in some]
                report[f"{path[1:]}_by_picture_ms"] = median_ms(server, calls)
    return report


def edited_groups(work: Work, _: int) -> Report:
    report = {}
    for folder in (DATA / "ultrasound", PHOTOS / "caltech101", PHOTOS):
        with tempfile.TemporaryDirectory(dir=work.folder) as data, lookalike(Path(data), folder) as server:
            server.settle()
            row = {"images": server.call("GET", "/stats")["images"]}
            row["first_s"] = seconds(lambda: server.call("GET", "/duplicates?edited=true"))
            server.call("PUT", "/images/new", crops.photos(COREL)[0].read_bytes())
            row["after_an_upload_s"] = seconds(lambda: server.call("GET", "/duplicates?edited=true"))
            for name, path in (("duplicates", "/duplicates"), ("edited", "/duplicates?edited=true")):
                row[name] = server.call("GET", path)["total"]
        report[folder.name] = row
    return report


def import_rate(work: Work, _: int) -> Report:
    def rate(folder: Path, matching: str) -> float:
        os.sync()
        with tempfile.TemporaryDirectory(dir=work.folder) as data:
            began = time.perf_counter()
            with lookalike(Path(data), folder, "--matching", matching) as server:
                server.settle()
                return len(crops.photos(folder)) / (time.perf_counter() - began)

    return {f"{folder.name}, {way}": rate(folder, way) for folder in (COREL, PHOTOS) for way in ("on", "off")}


def main() -> None:
    sections = {one.__name__: one for one in (recall, speed, invoices, edited_groups, import_rate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=sections, help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--work", type=Path, default=ROOT / "target/compare")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    for name in arguments.sections:
        report = sections[name](Work(arguments.work.resolve()), arguments.seed)
        rounded = json.loads(json.dumps(report), parse_float=lambda number: float(f"{float(number):.3g}"))
        print(json.dumps({name: rounded}, indent=1), flush=True)


if __name__ == "__main__":
    main()
