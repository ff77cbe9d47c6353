"""spark-submit [SPARK OPTIONS] jobs/select_job.py INPUT --objective O -k K -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["select", *sys.argv[1:]]))
