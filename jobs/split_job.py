"""spark-submit [SPARK OPTIONS] jobs/split_job.py RATINGS... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["split", *sys.argv[1:]]))
