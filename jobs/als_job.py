"""spark-submit [SPARK OPTIONS] jobs/als_job.py RATINGS... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["als", *sys.argv[1:]]))
