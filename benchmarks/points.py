"""Generated points. Each set is a folder of Parquet files with `id` and `features`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

FILE_VALUES = 16_000_000

Draw = Callable[[np.random.Generator, int], np.ndarray | sparse.csr_array]
Recipe = Callable[[np.random.Generator, int], Draw]


def overlapping(shape: np.random.Generator, width: int, clusters: int = 200) -> Draw:
    """Gaussians whose centres spread as much as their points do."""
    centers = shape.normal(size=(clusters, width)).astype(np.float32)

    def draw(random: np.random.Generator, rows: int) -> np.ndarray:
        noise = random.standard_normal((rows, width), np.float32)
        return centers[random.integers(clusters, size=rows)] + noise

    return draw


def uneven(shape: np.random.Generator, width: int, clusters: int = 1000) -> Draw:
    """Many Gaussians, of Zipf's sizes and of many widths, in a few directions."""
    fading = (1 + np.arange(width, dtype=np.float32)) ** -0.5
    centers = shape.normal(size=(clusters, width)).astype(np.float32)
    widths, shares = shape.uniform(0.3, 1.5, clusters).astype(np.float32), 1 / np.arange(1, 1001)

    def draw(random: np.random.Generator, rows: int) -> np.ndarray:
        owners = random.choice(clusters, rows, p=shares / shares.sum())
        noise = random.standard_normal((rows, width), np.float32)
        return (centers[owners] + noise * widths[owners, None]) * fading

    return draw


def shapeless(_: np.random.Generator, width: int) -> Draw:
    """One Gaussian, where no start is better than another."""
    return lambda random, rows: random.standard_normal((rows, width), np.float32)


def twins(_: np.random.Generator, width: int) -> Draw:
    """One Gaussian, in which every tenth point lies about 0.8 from the one before."""

    def draw(random: np.random.Generator, rows: int) -> np.ndarray:
        block = random.standard_normal((rows, width), np.float32)
        block[1::10] = block[::10] + block[1::10] * (0.8 / width**0.5)
        return block

    return draw


def fading(shape: np.random.Generator, width: int) -> Draw:
    """Singular values that fall as 1 / sqrt(i): slowly, as those of embeddings do."""
    turn = np.linalg.qr(shape.normal(size=(width, width)))[0]
    mixing = (turn * (1 + np.arange(width)[:, None]) ** -0.5).astype(np.float32)
    return lambda random, rows: random.standard_normal((rows, width), np.float32) @ mixing


def words(_: np.random.Generator, width: int, topics: int = 100, length: int = 100) -> Draw:
    """Sparse counts. Half of a document's words are from its topic, and all follow Zipf's law."""

    def draw(random: np.random.Generator, rows: int) -> sparse.csr_array:
        ranks = (width ** random.random((rows, length))).astype(np.int64)
        owners = (topics ** random.random((rows, 1))).astype(np.int64)
        shifts = owners * (random.random((rows, length)) < 0.5)
        places = (
            np.repeat(np.arange(rows), length),
            ((ranks * 40_503 + shifts * 7919) % width).ravel(),
        )
        return sparse.coo_array((np.ones(ranks.size), places), (rows, width)).tocsr()

    return draw


def _features(block: np.ndarray | sparse.csr_array) -> pa.Array:
    rows, width = block.shape
    if isinstance(block, np.ndarray):
        return pa.ListArray.from_arrays(np.arange(rows + 1) * width, block.ravel())
    parts = block.indices.astype(np.int32), np.log1p(block.data)
    lists = [pa.ListArray.from_arrays(block.indptr, part) for part in parts]
    heads = [np.zeros(rows, np.int8), np.full(rows, width, np.int32)]
    return pa.StructArray.from_arrays(heads + lists, ["type", "size", "indices", "values"])


def points(data: Path, seed: int, recipe: Recipe, rows: int, width: int) -> Path:
    folder = data / f"{recipe.__name__}-{rows}x{width}-{seed}"
    if not folder.exists():
        draft, random = folder.with_suffix(".draft"), np.random.default_rng(seed)
        draft.mkdir(exist_ok=True)
        draw, step = recipe(random, width), FILE_VALUES // (256 if recipe is words else width)
        for first in range(0, rows, step):
            features = _features(draw(random, min(step, rows - first)))
            table = pa.table({"id": first + np.arange(len(features)), "features": features})
            path = draft / f"part-{first // step:05}.parquet"
            pq.write_table(table, path, step // 2, use_dictionary=False)
        draft.rename(folder)
    return folder
