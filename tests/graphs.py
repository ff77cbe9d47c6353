"""Graphs, and answers about them from scipy and networkx."""

import networkx as nx
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def smallest_ids(src, dst):
    nodes, codes = np.unique(np.append(src, dst), return_inverse=True)
    graph = coo_array((np.ones(len(src)), np.split(codes, 2)), shape=(len(nodes),) * 2)
    _, labels = connected_components(graph, directed=False)
    _, firsts = np.unique(labels, return_index=True)
    return dict(zip(nodes.tolist(), nodes[firsts[labels]].tolist(), strict=True))


def tangle(seed, nodes=1500, edges=6000, hub=0):
    """Skewed, with repeats, loops, dead ends and scrambled ids. A hub has `hub` in-links."""
    rng = np.random.default_rng(seed)
    ids = rng.integers(-(2**63), 2**63 - 1, nodes)
    src, dst = (nodes * rng.random((2, edges)) ** 2.5).astype(int)
    others = rng.integers(nodes, size=hub)
    centre = np.full(hub, nodes // 2)
    return ids[np.r_[src, others, centre[::2]]], ids[np.r_[dst, centre, others[::2]]]


def digraph(src, dst, weights=None, nodes=(), undirected=False):
    """For networkx: repeats count once, or add their weights."""
    graph = nx.Graph() if undirected else nx.DiGraph()
    graph.add_nodes_from(nodes)
    for at, (u, v) in enumerate(zip(np.array(src).tolist(), np.array(dst).tolist(), strict=True)):
        before = graph.get_edge_data(u, v, {"weight": 0})["weight"]
        graph.add_edge(u, v, weight=1 if weights is None else before + weights[at])
    return graph


def true_ranks(graph, **options):
    return nx.pagerank(graph, tol=1e-14 / len(graph), max_iter=100_000, **options)


def distance(found, expected):
    assert found.keys() == expected.keys()
    return sum(abs(found[node] - expected[node]) for node in found)


def true_hits(graph):
    return nx.hits(graph, tol=0, max_iter=10_000, nstart=dict.fromkeys(graph, 1.0), method="svd")
