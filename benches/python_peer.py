"""What a Python user would write: Pillow, OpenCV and NumPy for like descriptors, FastAPI and FAISS to serve them.

`python python_peer.py FOLDER` describes a folder on all cores, stores nothing and prints the seconds taken.
`PEER_FOLDER=FOLDER uvicorn --factory python_peer:service` serves it.
"""

import io
import json
import os
import sys
import time
from multiprocessing import Pool
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import faiss
import numpy as np
from fastapi import FastAPI, Request, Response
from numpy.typing import NDArray
from PIL import Image, ImageOps

from crops import photos

Pixels = NDArray[Any]
Vector = NDArray[np.float32]

# The side at which Lookalike computes `mth`, so that both do the same amount of work.
SIDE = 128
HITS = 16
cv2.setNumThreads(1)


def decode(data: bytes) -> Pixels:
    image = Image.open(io.BytesIO(data))
    image.draft("RGB", (SIDE, SIDE))
    pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    return cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def classic(rgb: Pixels) -> Vector:
    """Square roots of a 10 x 5 x 5 HSV histogram, three co-occurrence measures and three Hu moments."""
    hsv, grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    colour = cv2.calcHist([hsv], [0, 1, 2], None, [10, 5, 5], [0, 180, 0, 256, 0, 256]).ravel() / grey.size
    levels = grey // 16
    pairs = np.bincount((levels[:, :-1] * 16 + levels[:, 1:]).ravel(), minlength=256) / levels[:, 1:].size
    gaps = np.abs(np.arange(256) // 16 - np.arange(256) % 16)
    texture = [pairs @ gaps**2, pairs @ pairs, pairs @ (1 / (1 + gaps))]
    shape = np.log(np.abs(cv2.HuMoments(cv2.moments(grey)).ravel()[:3]) + 1e-20)
    return np.concatenate([np.sqrt(colour), texture, shape]).astype(np.float32)


def mth(rgb: Pixels) -> Vector:
    across, down = cv2.Sobel(rgb, cv2.CV_32F, 1, 0), cv2.Sobel(rgb, cv2.CV_32F, 0, 1)
    dot, across_squared, down_squared = (
        np.einsum("ijk,ijk->ij", a, b) for a, b in ((across, down), (across, across), (down, down))
    )
    cosine = np.clip(dot / (np.sqrt(across_squared * down_squared) + 1e-9), -1, 1)
    angle = np.minimum((np.arccos(cosine) * (18 / np.pi)).astype(np.uint8), 17)
    colour = (rgb[..., 0] >> 6) * 16 + (rgb[..., 1] >> 6) * 4 + (rgb[..., 2] >> 6)
    a, b, c, d = colour[::2, ::2], colour[::2, 1::2], colour[1::2, ::2], colour[1::2, 1::2]
    texton = colour * ((a == b) | (a == c) | (a == d) | (b == c)).repeat(2, 0).repeat(2, 1)
    bins = np.zeros(82)
    here = np.s_[1:-1, 1:-1]
    for there in (np.s_[1:-1, 2:], np.s_[2:, 1:-1], np.s_[2:, 2:], np.s_[2:, :-2]):
        bins[:64] += np.bincount(texton[here][angle[here] == angle[there]], minlength=64)
        bins[64:] += np.bincount(angle[here][texton[here] == texton[there]], minlength=18)
    shares: Vector = (bins / max(bins.sum(), 1)).astype(np.float32)
    return shares


def describe(path: Path) -> Vector:
    rgb = decode(path.read_bytes())
    return np.concatenate([classic(rgb), mth(rgb)])


def service() -> FastAPI:
    folder = Path(os.environ["PEER_FOLDER"])
    paths = photos(folder)
    ids = [path.relative_to(folder).as_posix() for path in paths]
    raw = np.stack([classic(decode(path.read_bytes())) for path in paths])
    mean, spread = raw.mean(axis=0), 3 * raw.std(axis=0) + 1e-9
    table = np.clip((raw - mean) / spread, -1, 1)
    rows = {name: row for row, name in enumerate(ids)}
    thumbnails = [f"/images/{quote(name, safe='')}/thumbnail" for name in ids]
    faiss.omp_set_num_threads(1)
    index = faiss.IndexFlatL2(table.shape[1])
    index.add(table)
    app = FastAPI()

    # With a worker process per core, searching on the event loop beats handing over to a thread.
    @app.post("/query")
    async def query(request: Request) -> Response:
        body = await request.body()
        own = rows[json.loads(body)["id"]] if body.startswith(b"{") else None
        vector = np.clip((classic(decode(body)) - mean) / spread, -1, 1) if own is None else table[own]
        distances, found = index.search(vector[None], HITS + 1)
        hits = [
            {"id": ids[row], "distance": distance, "labels": [], "metadata": {}, "thumbnail": thumbnails[row]}
            for row, distance in zip(found[0].tolist(), distances[0].tolist(), strict=True)
            if row != own
        ]
        return Response(json.dumps({"hits": hits[:HITS]}), media_type="application/json")

    return app


if __name__ == "__main__":
    started = time.perf_counter()
    with Pool() as pool:
        pool.map(describe, photos(Path(sys.argv[1])), chunksize=32)
    print(time.perf_counter() - started)
