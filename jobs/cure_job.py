"""spark-submit [SPARK OPTIONS] jobs/cure_job.py INPUT... -k K -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["cure", *sys.argv[1:]]))
