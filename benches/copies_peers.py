"""What a user would otherwise find copies with: PDQ hashes, or OpenCV's ORB in a FAISS binary index."""

import statistics
import time
from pathlib import Path
from typing import Any

import cv2
import faiss
import numpy as np
import pdqhash
from numpy.typing import NDArray

# PDQ's authors suggest 31 bits. This is far more lenient, and still well below the 128 of unrelated pictures.
PDQ_BITS = 70
STORED_CORNERS, STORED_SIDE = 128, 256
QUERY_CORNERS, QUERY_SIDE = 500, 512
MAX_DISTANCE = 48
CANDIDATES = 5


def rgb(path: Path) -> Any:
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def pdq_hash(path: Path) -> Any:
    return pdqhash.compute(rgb(path))[0]


def pdq_matches(path: Path, stored: Any) -> bool:
    """In any of its eight turns and mirrors."""
    return any(np.count_nonzero(turned != stored) <= PDQ_BITS for turned in pdqhash.compute_dihedral(rgb(path))[0])


def orb(picture: Any, corners: int, side: int) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    """The places and descriptors of a colour picture's corners."""
    scale = side / max(picture.shape[:2])
    grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    found, descriptors = cv2.ORB.create(corners, nlevels=6, edgeThreshold=19).detectAndCompute(grey, None)
    places = np.array([corner.pt for corner in found], np.float32).reshape(-1, 2)
    return places, np.zeros((0, 32), np.uint8) if descriptors is None else np.asarray(descriptors, np.uint8)


def describe_ms(paths: list[Path]) -> float:
    cv2.setNumThreads(1)
    pictures = [rgb(path) for path in paths]
    began = time.perf_counter()
    for picture in pictures:
        orb(picture, STORED_CORNERS, STORED_SIDE)
    return 1000 * (time.perf_counter() - began) / len(pictures)


def answer_ms(library: list[Path], queries: list[bytes]) -> float:
    """The median for votes from an inverted file and RANSAC on the best few, without HTTP or a look at the pixels."""
    cv2.setNumThreads(1)
    described = [orb(rgb(path), STORED_CORNERS, STORED_SIDE) for path in library]
    places = np.concatenate([one[0] for one in described])
    descriptors = np.concatenate([one[1] for one in described])
    owners = np.repeat(np.arange(len(library)), [len(one[0]) for one in described])
    index = inverted_file(descriptors)
    faiss.omp_set_num_threads(1)
    times = []
    for query in queries:
        began = time.perf_counter()
        picture = cv2.imdecode(np.frombuffer(query, np.uint8), cv2.IMREAD_COLOR_RGB)
        for view in (picture, cv2.flip(picture, 1)) if picture is not None else ():
            own_places, own = orb(view, QUERY_CORNERS, QUERY_SIDE)
            distances, nearest = index.search(own, 4)
            rows, columns = np.nonzero((distances <= MAX_DISTANCE) & (nearest >= 0))
            partners = nearest[rows, columns]
            voted, votes = np.unique(owners[partners], return_counts=True)
            for candidate in voted[np.argsort(-votes)[:CANDIDATES]]:
                pairs = owners[partners] == candidate
                if pairs.sum() >= 4:
                    cv2.findHomography(places[partners[pairs]], own_places[rows[pairs]], cv2.RANSAC)
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def inverted_file(descriptors: NDArray[np.uint8]) -> Any:
    """Multi-index hashing on two keys, each with about four corners to a bucket. It needs no training."""
    key_bits = int(np.log2(len(descriptors) / 4))
    index = faiss.IndexBinaryMultiHash(256, 2, key_bits)
    index.add(descriptors)
    return index
