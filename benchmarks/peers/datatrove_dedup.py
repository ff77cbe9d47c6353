"""datatrove's four MinHash stages at its default 14 bands of 8, on every core.

Usage: datatrove_dedup.py INPUT_FOLDER OUTPUT_FOLDER
"""

import os
import sys
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter


def main(source: Path, output: Path) -> None:
    config, files = minhash.MinhashConfig(), len(list(source.iterdir()))
    signatures, buckets, clusters = (str(output / n) for n in ("signatures", "buckets", "clusters"))
    kept, removed = (JsonlWriter(str(output / n), compression=None) for n in ("kept", "removed"))
    stages = [
        (files, [JsonlReader(str(source)), minhash.MinhashDedupSignature(signatures, config)]),
        (
            config.num_buckets,
            [minhash.MinhashDedupBuckets(signatures, buckets, config=config, lines_to_buffer=-1)],
        ),
        (1, [minhash.MinhashDedupCluster(buckets, clusters, config, lines_to_buffer=-1)]),
        (files, [JsonlReader(str(source)), minhash.MinhashDedupFilter(clusters, removed), kept]),
    ]
    for number, (tasks, pipeline) in enumerate(stages):
        workers, logs = min(tasks, os.cpu_count()), str(output / f"logs-{number}")
        LocalPipelineExecutor(pipeline, tasks, workers, logs, start_method="fork").run()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
