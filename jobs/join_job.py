"""spark-submit [SPARK OPTIONS] jobs/join_job.py LEFT [RIGHT] --threshold T -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["join", *sys.argv[1:]]))
