"""Some rows, and a faiss index over them that proposes candidates for exact ranking.

One number, the effort, sets how hard any kind of index looks. An effort of 0 is the exact search.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError, extra
from minespark.reduce.products import centred
from minespark.runtime.places import Place
from minespark.similarity.neighbors.exact import Nearest, exact_search
from minespark.similarity.screening import distances
from minespark.vectors.cells import matrix_of
from minespark.vectors.directions import unit
from minespark.vectors.nearest import scale_below_one

FEWEST_INDEXED, FRAME_ROWS = 1000, 1024
LINKS, BUILD_EFFORT, TRAINED_PER_LIST, FINELY_CODED = 16, 80, 30, 128
ADDED_AT_ONCE, CANDIDATES_AT_ONCE = 1 << 15, 1 << 21
EFFORTS = [1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256, 360, 512]
# An effort of 1 takes as long as the exact search of about so many rows.
ROWS_PER_EFFORT = {"hnsw": 1500, "ivfpq": 500, "rabitq": 500}


def faiss() -> Any:
    return extra("faiss", "faiss", "Indexes, unlike --method exact,")


@dataclass(frozen=True)
class Shard:
    """`rows` has `features`. With no `file`, every search is exact."""

    rows: pa.Table
    metric: str
    method: str
    file: Place | None = None

    @cached_property
    def vectors(self) -> np.ndarray:
        return matrix_of(self.rows["features"], self.rows.schema.field("features").type.list_size)

    @cached_property
    def _frame(self) -> tuple[np.ndarray, float]:
        """An origin and a scale from the first rows, so that float32 holds them well."""
        some = self.vectors[:FRAME_ROWS].astype(float)
        origin = some.mean(axis=0) * (self.metric == "euclidean")
        return origin, scale_below_one(np.abs(some - origin).max())

    def _for_faiss(self, vectors: np.ndarray) -> np.ndarray:
        """Of an even width, which product quantisation needs."""
        (origin, scale), width = self._frame, vectors.shape[1]
        result = np.zeros((len(vectors), width + width % 2), np.float32)
        cosine = self.metric == "cosine"
        result[:, :width] = unit(vectors) if cosine else centred(vectors, origin, scale, np.float32)
        return result.clip(-1e15, 1e15, out=result)

    def build(self, folder: Place, seed: int) -> Place | None:
        """Write an index, unless the rows are too few to need one."""
        if self.method == "exact" or len(self.rows) < FEWEST_INDEXED:
            return None
        library, count = faiss(), len(self.rows)
        lists, width = math.isqrt(count), self._for_faiss(self.vectors[:0]).shape[1]
        # The rotation spreads the variance evenly, without which so few bits would not do.
        codes = width if width <= FINELY_CODED else width // 2
        recipes = {
            "hnsw": f"HNSW{LINKS}",
            "ivfpq": f"RR,IVF{lists},PQ{codes}x4fs",
            "rabitq": f"RR,IVF{lists},RaBitQfs",
        }
        metric = library.METRIC_INNER_PRODUCT if self.metric == "dot" else library.METRIC_L2
        index = library.index_factory(width, recipes[self.method], metric)
        if self.method == "hnsw":
            index.hnsw.efConstruction = BUILD_EFFORT
        else:
            library.extract_index_ivf(index).cp.min_points_per_centroid = 1
            drawn = np.random.default_rng(seed).choice(
                count, min(count, TRAINED_PER_LIST * lists), False
            )
            index.train(self._for_faiss(self.vectors[np.sort(drawn)]))
        step = count if self.method == "hnsw" else ADDED_AT_ONCE
        for start in range(0, count, step):
            index.add(self._for_faiss(self.vectors[start : start + step]))
        with (file := folder.unique()).create() as sink:
            library.write_index(index, library.PyCallbackIOWriter(sink.write))
        return file

    @cached_property
    def _index(self) -> Any:
        """Mapped if it is on this machine, so that it need not fit in memory."""
        library, file = faiss(), self.file
        assert file
        try:
            if file.is_local:
                return library.read_index(file.path, library.IO_FLAG_MMAP_IFC)
            return library.deserialize_index(np.frombuffer(file.read(), np.uint8))
        except RuntimeError:
            raise MinesparkError(f"{file} is damaged, or needs a newer faiss.") from None

    def is_exact(self, effort: float, allowed: np.ndarray | None = None) -> bool:
        """Whether that is as quick. The fewer rows are allowed, the further an index must look."""
        count = len(self.rows) if allowed is None else np.count_nonzero(allowed)
        if not (self.file and effort and count):
            return True
        return bool(
            allowed is not None
            and count <= ROWS_PER_EFFORT[self.method] * effort * len(self.rows) / count
        )

    def search(
        self, queries: np.ndarray, count: int, effort: float, allowed: np.ndarray | None = None
    ) -> Nearest:
        """Among the `allowed` rows. All distances are exact, and no query is left short."""
        if self.is_exact(effort, allowed):
            return self._exactly(queries, count, allowed)
        library, present = faiss(), len(self.rows) if allowed is None else np.count_nonzero(allowed)
        reach, settings = effort * len(self.rows) / present, {}
        if allowed is not None:
            bits = np.packbits(allowed, bitorder="little")
            settings["sel"] = library.IDSelectorBitmap(bits)
        if self.method == "hnsw":
            wanted = count + 2
            settings = library.SearchParametersHNSW(
                efSearch=int((count + 4 * effort) * reach / effort), **settings
            )
        else:
            wanted = int(count * (4 + effort if self.method == "rabitq" else 2 + effort**0.5 / 2))
            settings = library.SearchParametersIVF(nprobe=math.ceil(reach), **settings)
        result, step = Nearest.empty(len(queries), count), max(1, CANDIDATES_AT_ONCE // wanted)
        for start in range(0, len(queries), step):
            found = self._index.search(
                self._for_faiss(queries[start : start + step]), wanted, params=settings
            )[1]
            i, j = np.nonzero(found >= 0)[0] + start, found[found >= 0]
            result.offer(i, j, distances(self.metric, queries, self.vectors, i, j))
        if len(short := np.flatnonzero(result.places[:, min(count, present) - 1] < 0)):
            result.distances[short], result.places[short] = self._exactly(
                queries[short], count, allowed
            )
        return result

    def _exactly(self, queries: np.ndarray, count: int, allowed: np.ndarray | None) -> Nearest:
        if allowed is None:
            return exact_search(self.metric, queries, self.vectors, count)
        places = np.flatnonzero(allowed)
        found = exact_search(self.metric, queries, self.vectors[places], count)
        return Nearest(found.distances, np.append(places, -1)[found.places])
