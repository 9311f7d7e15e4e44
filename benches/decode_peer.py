"""Pillow's side of benches/decode.rs, which runs this file and reads a line for each case.

Writes a photo in every format, small and large, and times its reduction to the size that descriptors use. After each
line it waits for a line of input, so that the two sides take turns on the machine.

Needs pillow, pillow-heif and pillow-jxl-plugin.
"""

import io
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from PIL import Image

SIZES = {"150": (150, 150), "384": (384, 256), "12mp": (4032, 3024)}
FORMATS: dict[str, dict[str, Any]] = {
    "jpg": {"quality": 90},
    "progressive.jpg": {"quality": 90, "progressive": True},
    "png": {"compress_level": 3},
    "webp": {"quality": 80, "method": 1},
    "gif": {},
    "tif": {"compression": "tiff_lzw"},
    "bmp": {},
    "heic": {"quality": 50, "tile_size": 512, "enc_params": {"preset": "ultrafast"}},
    "avif": {"quality": 60, "speed": 10},
    "jxl": {"quality": 85, "effort": 3},
}


def reduce(data: bytes) -> None:
    """The least that Pillow can do: no orientation and no colour management."""
    image = Image.open(io.BytesIO(data))
    scale = min(1.0, 256 / min(image.size))
    size = (round(image.width * scale), round(image.height * scale))
    image.draft("RGB", size)
    image.load()
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    if rgb.size != size:
        rgb.resize(size, Image.Resampling.BICUBIC)


def least_cpu_ms(data: bytes) -> float:
    """The best of at least three runs and 0.3 seconds."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.3:
        start = time.process_time()
        reduce(data)
        times.append(time.process_time() - start)
    return min(times) * 1000


def cases(photos: list[Path], folder: Path) -> Iterator[Path]:
    yield from photos
    for label, size in SIZES.items():
        resized = Image.open(photos[0]).convert("RGB").resize(size)
        resized.info.clear()
        for extension, options in FORMATS.items():
            path = folder / f"{photos[0].stem}-{label}.{extension}"
            if not path.exists():
                resized.save(path, **options)
            yield path


def main() -> None:
    import_module("pillow_heif").register_heif_opener(thumbnails=False)
    import_module("pillow_jxl")
    folder, *photos = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    for path in cases(photos, folder):
        print(least_cpu_ms(path.read_bytes()), path, flush=True)
        if not sys.stdin.readline():
            return


if __name__ == "__main__":
    main()
