"""The pictures and libraries that the benchmarks share. They are made on first use."""

import random
from pathlib import Path
from typing import Any

import crops
from running import ROOT, Server, lookalike

DATA = ROOT.parent / "shared/data"
PHOTOS, COREL = DATA / "photos20k", DATA / "corel1k"
SMALL, MEDIUM, LARGE = 20_000, 200_000, 1_000_000
Report = dict[str, Any]


class Work:
    """The libraries that the sections share. The smallest is photos20k itself, and the others are crops of it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def pictures(self, size: int) -> Path:
        folder = PHOTOS if size == SMALL else self.folder / f"crops{size}"
        if not folder.exists():
            crops.write(PHOTOS, folder.with_suffix(".part"), size)
            folder.with_suffix(".part").rename(folder)
        return folder

    def queries(self, size: int) -> Path:
        """Photos that are not in the library of this size, and gave none of its crops."""
        folder = COREL if size == SMALL else self.folder / "held-out"
        if not folder.exists():
            folder.mkdir()
            for number, photo in enumerate(crops.queries(PHOTOS)):
                (folder / f"{number:03}.jpg").symlink_to(photo)
        return folder

    def library(self, size: int, *model: str) -> Path:
        data = self.folder / f"library{size}{''.join(model[1:])}"
        if not data.exists():
            matching = "on" if size < LARGE and not model else "off"
            with lookalike(data.with_suffix(".part"), self.pictures(size), "--matching", matching, *model) as server:
                server.settle()
            data.with_suffix(".part").rename(data)
        return data


def some_ids(folder: Path, count: int) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in random.Random(0).sample(crops.photos(folder), count)]


def add_facts(server: Server, folder: Path) -> None:
    """Gives each image a price below 10,000, a product that it shares with three others, and one of 100 labels."""
    rng = random.Random(0)
    entries = [
        {
            "id": path.relative_to(folder).as_posix(),
            "metadata": {"price": rng.randrange(10_000), "product": number // 4},
            "labels": [f"shelf {number % 100}"],
        }
        for number, path in enumerate(crops.photos(folder))
    ]
    for start in range(0, len(entries), 1000):
        server.call("POST", "/import", {"entries": entries[start : start + 1000]})
