"""What Spark code costs: measured stage by stage, or worked out beforehand by the model."""

from minespark.cost.figures import Cost, StageCost
from minespark.cost.model import (
    all_pairs_bound,
    all_pairs_groups,
    combined_records,
    optimal_shares,
    replication_rate,
    share_replication,
)
from minespark.cost.tracking import track

__all__ = [
    "Cost",
    "StageCost",
    "all_pairs_bound",
    "all_pairs_groups",
    "combined_records",
    "optimal_shares",
    "replication_rate",
    "share_replication",
    "track",
]
