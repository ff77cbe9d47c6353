"""spark-submit [SPARK OPTIONS] jobs/random_projection_job.py INPUT... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["random-projection", *sys.argv[1:]]))
