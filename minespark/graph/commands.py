"""Each graph command's algorithm."""

from minespark.graph.hubs import find_hubs
from minespark.graph.labels import label_components
from minespark.graph.ranks import rank_by_trust, rank_pages
from minespark.graph.triads import count_triangles

ANALYSES = {
    "pagerank": rank_pages,
    "trustrank": rank_by_trust,
    "hits": find_hubs,
    "components": label_components,
    "triangles": count_triangles,
}
