"""spark-submit [SPARK OPTIONS] jobs/itemsets_job.py BASKETS... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["itemsets", *sys.argv[1:]]))
