"""What differs between the kinds of model."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from minespark.recommend import als, content, neighbours, stochastic, towers
from minespark.recommend.matrix import Matrix
from minespark.recommend.model import Card, Model
from minespark.recommend.rows import Rows
from minespark.recommend.search import Measure
from minespark.runtime.stages import Run


class Kind(NamedTuple):
    train: Callable[[Run, Matrix, Any], Model]
    # New users' `bias` and `vector`, from ratings whose columns are places in a table of items.
    fold: Callable[[Card, Rows, pa.Table], dict[str, Any]]
    scoring: Callable[[Card], Measure] = lambda card: Measure(rank=card.options.rank)
    likeness: Callable[[Card], Measure] = lambda card: Measure(rank=card.options.rank, unit=True)
    stochastic: bool = False  # its result depends on the number of blocks


def _neighbours(kind: str, fold: Any) -> Kind:
    train = partial(neighbours.train_neighbours, kind)
    return Kind(train, fold, neighbours.scoring, neighbours.likeness)


KINDS = {
    "als": Kind(als.train_als, als.fit_users),
    "sgd": Kind(stochastic.train_sgd, als.fit_users, stochastic=True),
    "bpr": Kind(stochastic.train_bpr, stochastic.rank_users, stochastic=True),
    "item-knn": _neighbours("item-knn", neighbours.fold_item_knn),
    "user-knn": _neighbours("user-knn", neighbours.fold_user_knn),
    "content": Kind(
        content.train_content, content.profile_users, content.scoring, lambda _: Measure()
    ),
    "two-tower": Kind(towers.train_towers, stochastic.rank_users, stochastic=True),
}
