"""spark-submit [SPARK OPTIONS] jobs/bfr_job.py INPUT... -k K -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["bfr", *sys.argv[1:]]))
