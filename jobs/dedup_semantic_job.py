"""spark-submit [SPARK OPTIONS] jobs/dedup_semantic_job.py INPUT... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["dedup-semantic", *sys.argv[1:]]))
