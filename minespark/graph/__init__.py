"""Link analysis: PageRank and its kin, HITS, connected components and triangles."""
