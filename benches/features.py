"""Times the features that have no peer, through HTTP, the command line and the page, in ms.

It works on a copy that it restores from a backup. The page needs what `.ci/web --install` brings.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import crops
from libraries import COREL, MEDIUM, SMALL, Report, Work, add_facts, some_ids
from running import BINARY, ROOT, Server, lookalike, median_ms, seconds

REPEATS = 5
TENTH = "filter=" + quote(json.dumps({"metadata": {"price": {"lt": 1000}}}))
HUNDREDTH = "filter=" + quote(json.dumps({"labels": ["shelf 7"]}))


def command_ms(*arguments: str | Path) -> float:
    return 1000 * seconds(lambda: subprocess.run([BINARY, *arguments], check=True, capture_output=True))


def reads(server: Server, ids: list[str]) -> Report:
    def filtered(condition: Report) -> str:
        return "/images?filter=" + quote(json.dumps(condition))

    image = quote(ids[0], safe="")
    paths = {
        "one image": f"/images/{image}",
        "its regions": f"/images/{image}/regions",
        "a listing by price": "/images?sort=price",
        "a listing in natural order, from the middle": f"/images?natural=true&offset={SMALL // 2}",
        "a listing by part of an id": filtered({"id": {"contains": "77"}}),
        "a listing by any and not": filtered({"any": [{"labels": ["shelf 1"]}, {"not": {"labelled": True}}]}),
        "the labels of a tenth": f"/labels?{TENTH}",
        "the export of a tenth": f"/export?{TENTH}",
        "all vectors of classic": "/export?format=npy&descriptor=classic",
        "duplicates": "/duplicates",
        "duplicates of a tenth": f"/duplicates?{TENTH}",
        "the history": "/history",
    }
    report = {name: median_ms(server, [("GET", path, None)] * REPEATS) for name, path in paths.items()}
    report["a match by id"] = median_ms(server, [("POST", "/match", {"id": name}) for name in ids])
    report["a query that uses labels"] = median_ms(
        server, [("POST", "/query", {"id": name, "use_labels": True}) for name in ids]
    )
    return report


def writes(server: Server, ids: list[str]) -> Report:
    images = [quote(name, safe="") for name in ids]
    for number, photo in enumerate(crops.photos(COREL)[: 2 * REPEATS]):
        for name in ("one", "other"):
            server.call("PUT", f"/images/{name}{number}", photo.read_bytes())
    server.settle()
    pairs = [[f"one{number}", f"other{number}"] for number in range(2 * REPEATS)]
    calls: dict[str, list[tuple[str, str, object]]] = {
        "changing metadata": [("PATCH", f"/images/{image}", {"metadata": {"sold": True}}) for image in images],
        "trashing one": [("DELETE", f"/images/{image}?trash=true", None) for image in images],
        "restoring one": [("POST", f"/trash/{image}/restore", None) for image in images],
        "erasing one": [("DELETE", f"/images/{image}", None) for image in images],
        "merging a pair": [("POST", "/duplicates/merge", {"keep": a, "ids": [b]}) for a, b in pairs[:REPEATS]],
        "dismissing a pair": [("POST", "/duplicates/dismiss", {"ids": pair}) for pair in pairs[REPEATS:]],
        "trashing a hundredth": [("DELETE", f"/images?trash=true&{HUNDREDTH}", None)],
        "the trash": [("GET", "/trash", None)] * REPEATS,
        "emptying it": [("DELETE", "/trash", None)],
        "creating a collection": [("PUT", f"/collections/{number}", None) for number in range(REPEATS)],
        "erasing a collection": [("DELETE", f"/collections/{number}", None) for number in range(REPEATS)],
    }
    return {name: median_ms(server, some) for name, some in calls.items()}


def of_size(work: Work, size: int, scratch: Path) -> Report:
    folder = work.pictures(size)
    ids = some_ids(folder, 4 * REPEATS)
    archive, data = scratch / "backup.tar", scratch / "data"
    with lookalike(work.library(size)) as server:
        server.settle()
        commands = {"backup": command_ms("backup", archive, "--url", server.url)}
    commands["restore"] = command_ms("restore", archive, "--data", data)
    archive.unlink()
    commands["verify"] = command_ms("verify", "--data", data)
    with lookalike(data) as server:
        add_facts(server, folder)
        server.settle()
        commands["import, with nothing new"] = command_ms("import", folder, "--url", server.url)
        report = {"commands": commands, "reads": reads(server, ids)}
        timing = ["node", str(ROOT / "tests/web/timing.js"), server.url, ids[0], "shelf 1"]
        report["page"] = json.loads(subprocess.check_output(timing))
        report["writes"] = writes(server, ids)
    return report


def features(work: Work) -> Report:
    report = {}
    for size in (SMALL, MEDIUM):
        with tempfile.TemporaryDirectory(dir=work.folder) as scratch:
            report[f"{size}"] = of_size(work, size, Path(scratch))
    return report
