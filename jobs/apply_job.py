"""spark-submit [SPARK OPTIONS] jobs/apply_job.py MODEL INPUT... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["apply", *sys.argv[1:]]))
