"""spark-submit [SPARK OPTIONS] jobs/pagerank_job.py EDGES... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["pagerank", *sys.argv[1:]]))
