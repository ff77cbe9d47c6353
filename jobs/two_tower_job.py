"""spark-submit [SPARK OPTIONS] jobs/two_tower_job.py RATINGS... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["two-tower", *sys.argv[1:]]))
