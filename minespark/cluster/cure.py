"""CURE: clusters of any shape, found in a sample, and then given all the rows."""

import numpy as np

from minespark.cluster.hierarchy import merge_sample
from minespark.cluster.model import Clusters, in_order
from minespark.cluster.options import CUREOptions
from minespark.cluster.publish import publish
from minespark.runtime.arrays import matrix_column
from minespark.vectors.draws import Sampler
from minespark.vectors.job import Record, VectorJob
from minespark.vectors.model import require_room
from minespark.vectors.picture import picture
from minespark.vectors.reading import Form


def cure(job: VectorJob) -> Record:
    options: CUREOptions = job.options
    require_room(options.sample_size, job.choice.width, "sampled points")
    points = job.load(Form(), 8 * options.k * options.representatives * job.choice.width)
    sample = Sampler(points, options.seed).even(options.sample_size).points
    with job.locally("merge", len(sample), options.k):
        shape = options.representatives, options.shrink, options.outliers
        forest = merge_sample(sample, options.k, *shape)
    roots = np.flatnonzero(forest.sizes)
    roots = roots[in_order(forest.means[roots])]
    places, owners = np.nonzero(forest.owners == roots[:, None])[::-1]
    shrunk, owners = forest.shrunk[places], owners.astype(np.int32)
    model = Clusters(
        **job.about, centers=forest.means[roots], representatives=shrunk, owners=owners
    )

    tables, totals = job.write_applied(model, points)
    tables["representatives"] = job.small(cluster=owners, point=matrix_column(shrunk))
    sizes = totals.get("sizes", forest.sizes[roots] * points.count / forest.sizes.sum())
    metrics = {"sampled": len(sample), "outliers_in_sample": len(sample) - int(forest.sizes.sum())}
    report = {"picture": picture(sample, model.outputs(sample)["cluster"].to_numpy(), shrunk)}
    return publish(job, model, {"size": sizes}, tables, metrics, report, options.k)
