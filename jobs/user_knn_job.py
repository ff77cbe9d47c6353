"""spark-submit [SPARK OPTIONS] jobs/user_knn_job.py RATINGS... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["user-knn", *sys.argv[1:]]))
