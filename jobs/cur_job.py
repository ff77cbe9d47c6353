"""spark-submit [SPARK OPTIONS] jobs/cur_job.py INPUT... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["cur", *sys.argv[1:]]))
