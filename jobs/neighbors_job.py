"""spark-submit [SPARK OPTIONS] jobs/neighbors_job.py BASE [--queries Q] -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["neighbors", *sys.argv[1:]]))
