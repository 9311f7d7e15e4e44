"""Measures labelling a whole set, beside scikit-learn and cleanlab. docs/quality.md has the method and the figures."""

import argparse
import io
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from cleanlab.classification import CleanLearning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import crops
from libraries import DATA, MEDIUM, PHOTOS, SMALL, Report, Work
from running import BINARY, Server, lookalike, run_sections, seconds

ANSWERS = (200, 400)
BUILT_IN = ("classic", "regions", "mth", "layout")


def class_of(name: str) -> str:
    return name.rsplit("/", 1)[0]


@contextmanager
def served(work: Work, name: str, with_dinov2: bool) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(dir=work.folder) as scratch:
        folder = Path(scratch)
        with lookalike(folder / "data", DATA / name, "--matching", "off") as server:
            server.settle()
            if with_dinov2:
                paths = sorted(crops.photos(PHOTOS), key=bytes)
                rows = [row for row, path in enumerate(paths) if path.is_relative_to(DATA / name)]
                np.save(folder / "table.npy", np.load(DATA / "photos20k-dinov2.npy")[rows])
                ids = [paths[row].relative_to(DATA / name).as_posix() for row in rows]
                (folder / "ids.jsonl").write_text("".join(json.dumps({"id": one}) + "\n" for one in ids))
                server.call("PUT", "/descriptors/dinov2", {"dimensions": 384, "metric": "cosine"})
                options = ["--url", server.url, "--metadata", "ids.jsonl", "--vectors", "dinov2=table.npy"]
                subprocess.run([BINARY, "import", *options], cwd=folder, check=True, capture_output=True)
                server.settle()
            yield server


def exported(server: Server, descriptor: str) -> tuple[list[str], Any]:
    ids = [json.loads(line)["id"] for line in server.open("GET", "/export").read().splitlines()]
    names = BUILT_IN if descriptor == "combined" else [descriptor]
    files = [server.open("GET", f"/export?format=npy&descriptor={name}").read() for name in names]
    return ids, np.hstack([np.load(io.BytesIO(file)) for file in files])


def label(server: Server, labels: dict[str, str]) -> None:
    by_label = defaultdict(list)
    for name, given in labels.items():
        by_label[given].append(name)
    for given, ids in by_label.items():
        server.call("POST", "/annotate", {"ids": ids, "add": [given]})


def queue(server: Server, parameters: str) -> list[Any]:
    images: list[Any] = []
    path = f"/predictions?limit=1000&{parameters}"
    while path:
        page = server.call("GET", path)
        images, path = images + page["images"], page["next"]
    return images


def answer(server: Server, count: int, descriptor: str) -> list[float]:
    """Returns the milliseconds that each page took."""
    times = []
    for given in range(0, count, 16):
        began = time.perf_counter()
        page = server.call("GET", f"/predictions?queue=ask&descriptor={descriptor}&limit={min(16, count - given)}")
        times.append(1000 * (time.perf_counter() - began))
        label(server, {one["id"]: class_of(one["id"]) for one in page["images"]})
    return times


def regression(ids: list[str], table: Any, answers: int) -> float:
    """On random labels: the mean of five draws, with the better of raw and standardised vectors."""
    classes = np.array([class_of(name) for name in ids])

    def accuracy(vectors: Any, seed: int) -> float:
        given, others = np.split(np.random.default_rng(seed).permutation(len(ids)), [answers])
        model = LogisticRegression(C=10, max_iter=1000).fit(vectors[given], classes[given])
        return float(model.score(vectors[others], classes[others]))

    kinds = (table, StandardScaler().fit_transform(table))
    return max(statistics.mean(accuracy(vectors, seed) for seed in range(5)) for vectors in kinds)


def accuracy(work: Work) -> Report:
    report = {}
    sets = [("corel1k", "combined"), ("ultrasound", "combined")]
    sets += [(f"photos20k/{name}", by) for name in ("caltech101", "scenes") for by in ("dinov2", "combined")]
    for name, descriptor in sets:
        with served(work, name, descriptor == "dinov2") as server:
            ids, table = exported(server, descriptor)
            for before, answers in zip((0, *ANSWERS), ANSWERS, strict=False):
                answer(server, answers - before, descriptor)
                predictions = queue(server, f"queue=sure&descriptor={descriptor}")
                right = np.array([one["label"] == class_of(one["id"]) for one in predictions])
                sure = np.array([one["confidence"] >= 0.9 for one in predictions])
                report[f"{name}, {descriptor}, {answers}"] = {
                    "right": right.mean(),
                    "regression": regression(ids, table, answers),
                    "sure": sure.mean(),
                    "right_when_sure": right[sure].mean() if sure.any() else None,
                }
    return report


def suspects(work: Work) -> Report:
    with served(work, "photos20k/caltech101", with_dinov2=True) as server:
        ids, table = exported(server, "dinov2")
        names, classes = np.unique([class_of(name) for name in ids], return_inverse=True)
        chance = np.random.default_rng(0)
        wrong = chance.choice(len(ids), len(ids) // 20, replace=False)
        classes[wrong] = (classes[wrong] + chance.integers(1, len(names), len(wrong))) % len(names)
        label(server, dict(zip(ids, names[classes].tolist(), strict=True)))
        began = time.perf_counter()
        ours = server.call("GET", f"/predictions?queue=suspect&descriptor=dinov2&limit={len(wrong)}")["images"]
        our_seconds = time.perf_counter() - began
    began = time.perf_counter()
    issues = CleanLearning(LogisticRegression(C=10, max_iter=1000)).find_label_issues(table, classes)
    their_seconds = time.perf_counter() - began
    theirs = np.argsort(issues["label_quality"].to_numpy())[: len(wrong)]
    found = len({one["id"] for one in ours} & {ids[row] for row in wrong})
    return {
        "lookalike": {"found": found / len(wrong), "s": our_seconds},
        "cleanlab": {"found": np.isin(theirs, wrong).mean(), "s": their_seconds},
        "times": their_seconds / our_seconds,
    }


def waiting(work: Work, size: int) -> Report:
    with tempfile.TemporaryDirectory(dir=work.folder) as scratch:
        with lookalike(shutil.copytree(work.library(size), Path(scratch, "data"))) as server:
            server.settle()
            times = answer(server, ANSWERS[-1], "combined")
            return {
                "first_ask_ms": times[0],
                "next_ask_ms": statistics.median(times[1:]),
                "slowest_next_ask_ms": max(times[1:]),
                "sure_s": seconds(lambda: server.call("GET", "/predictions?queue=sure")),
                "accept_all_s": seconds(lambda: server.call("POST", "/predictions/accept", {"min_confidence": 0})),
            }


def speed(work: Work) -> Report:
    return {f"{size}": waiting(work, size) for size in (SMALL, MEDIUM)}


if __name__ == "__main__":
    run_sections(argparse.ArgumentParser(description=__doc__), Work, [accuracy, suspects, speed])
