"""Mining massive datasets: Spark moves the data, compiled kernels do the work.

Importing this package loads neither Spark nor numba. Each name is loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from minespark.errors import MinesparkError
from minespark.version import VERSION

if TYPE_CHECKING:
    from minespark import cost, joins, ml, sketches
    from minespark.cluster.api import bfr, coreset, cure, kmeans
    from minespark.corpus.api import (
        CorpusResult,
        decontaminate,
        dedup,
        dedup_semantic,
        dedup_spans,
        pipeline,
    )
    from minespark.corpus.duplicates.forecast import plan_dedup
    from minespark.corpus.duplicates.options import DedupOptions
    from minespark.corpus.duplicates.signatures import minhashes, shingles
    from minespark.frequent.api import ItemsetsResult, apply_rules, itemsets
    from minespark.frequent.options import ItemsetOptions
    from minespark.graph.api import components, hits, pagerank, triangles, trustrank
    from minespark.graph.options import GraphOptions, LinkOptions, PageRankOptions, TrustRankOptions
    from minespark.models import load_model
    from minespark.recommend.api import (
        Recommender,
        als,
        bpr,
        content_based,
        item_knn,
        load_recommender,
        sgd,
        split_ratings,
        two_tower,
        user_knn,
    )
    from minespark.reduce.api import cur, pca, random_projection, svd
    from minespark.reduce.signs import jl_dimensions
    from minespark.selection.api import SelectionResult, allocate, select
    from minespark.selection.matching.policies import MSVV, Balance, Greedy, Ranking
    from minespark.similarity.api import SimilarityResult, join, neighbors, resolve
    from minespark.similarity.banding import Banding
    from minespark.similarity.neighbors.index import load_index
    from minespark.sketches.grouped.api import SketchResult, sketch
    from minespark.vectors.api import VectorResult

__version__ = VERSION
__all__ = [
    "MSVV",
    "Balance",
    "Banding",
    "CorpusResult",
    "DedupOptions",
    "GraphOptions",
    "Greedy",
    "ItemsetOptions",
    "ItemsetsResult",
    "LinkOptions",
    "MinesparkError",
    "PageRankOptions",
    "Ranking",
    "Recommender",
    "SelectionResult",
    "SimilarityResult",
    "SketchResult",
    "TrustRankOptions",
    "VectorResult",
    "allocate",
    "als",
    "apply_rules",
    "bfr",
    "bpr",
    "components",
    "content_based",
    "coreset",
    "cost",
    "cur",
    "cure",
    "decontaminate",
    "dedup",
    "dedup_semantic",
    "dedup_spans",
    "hits",
    "item_knn",
    "itemsets",
    "jl_dimensions",
    "join",
    "joins",
    "kmeans",
    "load_index",
    "load_model",
    "load_recommender",
    "minhashes",
    "ml",
    "neighbors",
    "pagerank",
    "pca",
    "pipeline",
    "plan_dedup",
    "random_projection",
    "resolve",
    "select",
    "sgd",
    "shingles",
    "sketch",
    "sketches",
    "split_ratings",
    "svd",
    "triangles",
    "trustrank",
    "two_tower",
    "user_knn",
]

_HOMES = {
    "Banding": "similarity.banding",
    "DedupOptions": "corpus.duplicates.options",
    "ItemsetOptions": "frequent.options",
    **dict.fromkeys(["ItemsetsResult", "apply_rules", "itemsets"], "frequent.api"),
    **dict.fromkeys(
        ["CorpusResult", "decontaminate", "dedup", "dedup_semantic", "dedup_spans", "pipeline"],
        "corpus.api",
    ),
    **dict.fromkeys(["bfr", "coreset", "cure", "kmeans"], "cluster.api"),
    **dict.fromkeys(["cur", "pca", "random_projection", "svd"], "reduce.api"),
    **dict.fromkeys(["SelectionResult", "allocate", "select"], "selection.api"),
    **dict.fromkeys(["MSVV", "Balance", "Greedy", "Ranking"], "selection.matching.policies"),
    "VectorResult": "vectors.api",
    "jl_dimensions": "reduce.signs",
    "load_model": "models",
    "load_index": "similarity.neighbors.index",
    **dict.fromkeys(["SimilarityResult", "join", "neighbors", "resolve"], "similarity.api"),
    "minhashes": "corpus.duplicates.signatures",
    "plan_dedup": "corpus.duplicates.forecast",
    "shingles": "corpus.duplicates.signatures",
    **dict.fromkeys(["Recommender", "load_recommender", "split_ratings"], "recommend.api"),
    **dict.fromkeys(
        ["als", "bpr", "content_based", "item_knn", "sgd", "two_tower", "user_knn"], "recommend.api"
    ),
    **dict.fromkeys(["SketchResult", "sketch"], "sketches.grouped.api"),
    **dict.fromkeys(["components", "hits", "pagerank", "triangles", "trustrank"], "graph.api"),
    **dict.fromkeys(
        ["GraphOptions", "LinkOptions", "PageRankOptions", "TrustRankOptions"], "graph.options"
    ),
}


def __getattr__(name: str) -> Any:
    if name in ("cost", "joins", "ml", "sketches"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
