"""spark-submit [SPARK OPTIONS] jobs/dedup_spans_job.py INPUT... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["dedup-spans", *sys.argv[1:]]))
