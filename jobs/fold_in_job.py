"""spark-submit [SPARK OPTIONS] jobs/fold_in_job.py MODEL RATINGS... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["fold-in", *sys.argv[1:]]))
