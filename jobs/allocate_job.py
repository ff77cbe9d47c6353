"""spark-submit [SPARK OPTIONS] jobs/allocate_job.py LOG --bids F --budgets F -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["allocate", *sys.argv[1:]]))
