"""spark-submit [SPARK OPTIONS] jobs/item_knn_job.py RATINGS... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["item-knn", *sys.argv[1:]]))
