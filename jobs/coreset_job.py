"""spark-submit [SPARK OPTIONS] jobs/coreset_job.py INPUT... -k K -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["coreset", *sys.argv[1:]]))
