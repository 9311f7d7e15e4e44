"""Cuts seeded random crops from a folder of photos, to make libraries of any size.

Every hundredth photo gives no crop; those are the queries.
"""

import argparse
import random
from collections.abc import Sequence
from multiprocessing import Pool
from pathlib import Path

from PIL import Image

HELD_OUT = 100


def photos(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.jpg"))


def queries(folder: Path) -> list[Path]:
    return photos(folder)[::HELD_OUT]


def cut(photo: Path, numbers: Sequence[int], out: Path) -> None:
    with Image.open(photo) as opened:
        image = opened.convert("RGB")
    for number in numbers:
        rng = random.Random(number)
        width, height = (max(1, round(side * rng.uniform(0.4, 0.9))) for side in image.size)
        left, top = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
        path = out / f"{number // 1000:04}" / f"{number:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.crop((left, top, left + width, top + height)).save(path, quality=80)


def write(folder: Path, out: Path, count: int) -> None:
    sources = [photo for index, photo in enumerate(photos(folder)) if index % HELD_OUT]
    with Pool() as pool:
        pool.starmap(cut, [(photo, range(index, count, len(sources)), out) for index, photo in enumerate(sources)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    write(arguments.photos, arguments.out, arguments.count)
